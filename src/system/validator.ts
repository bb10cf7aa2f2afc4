/** Through this file `require` gets the validator's ES build, of which the compiler leaves out what is not used. */
export { dereference, validate } from "@cfworker/json-schema";
