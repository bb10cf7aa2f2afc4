import { expect, test } from "bun:test";
import { windowsShell } from "../../src/system/windows.ts";
import { Box } from "../support/box.ts";

test("under Git Bash, a redirection to nul goes to the null device, and text is left alone", async () => {
  await using box = new Box({ "Git/bin/bash.exe": "" });
  const [shell, , script] = windowsShell(
    `ls missing 2>nul; echo a > NUL; echo '2>nul' "x >nul" >nul.txt; cat >a.bat <<END\ndir >nul\nEND`,
    { ProgramFiles: box.project },
  );
  expect(shell).toBe(box.path("Git/bin/bash.exe"));
  expect(script).toStartWith("chcp.com 65001");
  box.sh(script!);
  expect(box.sh("LC_ALL=C ls; cat nul.txt a.bat")).toBe("Git\na.bat\nnul.txt\n2>nul x >nul\ndir >nul\n");
});

test("without Git, commands go to PowerShell, set to UTF-8", () => {
  const argv = windowsShell("Get-Date 2>nul", {});
  expect(argv[0]).toBe("powershell.exe");
  expect(argv.at(-1)).toMatch(/UTF8Encoding.* Get-Date 2>nul$/);
});
