import { dlopen, type FFIFunction, type Library } from "bun:ffi";

/** Binds functions of the C library. musl's loader answers to glibc's name too. */
export function libc<const Functions extends Record<string, FFIFunction>>(
  functions: Functions,
): Library<Functions>["symbols"] {
  return dlopen(process.platform === "darwin" ? "libSystem.B.dylib" : "libc.so.6", functions).symbols;
}
