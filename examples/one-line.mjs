// One turn, with the model that the config or the environment names.
import { run } from "strand-agent";

console.log((await run("Say what this project is, in one sentence.")).text);
