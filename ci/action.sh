#!/usr/bin/env bash
# The body of action.yml.
set -euo pipefail

refuse() {
  echo "::error title=planlock::$1"
  exit 2
}
[[ $INPUT_COMMAND =~ ^(run|preview|check)$ ]] || refuse "the command input must be run, preview or check"
[[ -n $INPUT_BASE ]] || refuse "this event names no base branch; set the base input"

planlock=$INPUT_PLANLOCK
if [[ -z $planlock ]]; then
  # From the action's folder, where the checkout's cargo settings and toolchain file do not apply.
  (cd "$GITHUB_ACTION_PATH" && cargo install --quiet --locked --path supervisor --root "$RUNNER_TEMP/planlock")
  planlock=$RUNNER_TEMP/planlock/bin/planlock
fi

base=refs/remotes/origin/$INPUT_BASE
[[ $INPUT_FETCH_BASE == false ]] || git fetch --quiet --no-tags origin "+refs/heads/$INPUT_BASE:$base"

# Fresh state: an approval that an earlier job left on this machine must not count.
job=$(mktemp -d "$RUNNER_TEMP/planlock-job.XXXXXX")
export XDG_STATE_HOME=$job/state

flags=(--base "$base")
for extension in json md sarif xml html; do flags+=(--report "$job/reports/report.$extension"); done
[[ -z $INPUT_REPORT_KEY ]] || flags+=(--report-key "$INPUT_REPORT_KEY")
if [[ $INPUT_COMMAND != check ]]; then
  flags+=(--unattended)
  [[ -z $INPUT_SIGNERS ]] || flags+=(--signers "$INPUT_SIGNERS")
fi

# One stream, so that a step's output stays between the lines that switch the runner's commands off and on.
code=0
"$planlock" "$INPUT_COMMAND" "${flags[@]}" -- "$INPUT_PLAN" 2>&1 || code=$?
printf '%s\n' "exit-code=$code" "reports=$job/reports" "state=$XDG_STATE_HOME" >>"$GITHUB_OUTPUT"
exit "$code"
