name: agent
description: Runs a coding agent on a task, or reviews a change
inputs:
  command:
    description: run or review
    default: run
  prompt:
    description: The task. For a review, what the change is meant to do.
  model:
    description: VENDOR/MODEL. Give its key in the step's env.
  mode:
    description: plan, guarded, accept-edits, auto or free
  base:
    description: For a review, the ref to compare with. By default, the pull request's base.
  args:
    description: More arguments, one on each line, such as --max-cost=2
  archive:
    description: The path or URL of a release archive. By default, this action's own release.
  sha256:
    description: The archive's checksum. Without it, the SHA256SUMS beside the archive is used.
outputs:
  exit-code:
    description: The program's exit code. The step fails unless it is 0.
  status:
    description: For a run, done, failed, limit, blocked or interrupted
  text:
    description: For a run, the model's answer. Never put it into a script.
  patch:
    description: For a run that changed a git checkout, the path of a patch for git apply
  events:
    description: For a run, the path of its NDJSON
  decision:
    description: For a review, approve, approve_with_changes or block
  report:
    description: For a review, the path of its JSON
  sarif:
    description: For a review, the path of its SARIF
runs:
  using: node24
  main: action/main.js
