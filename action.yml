name: planlock
description: Run a signed plan so that it can do what the plan says and nothing else
branding:
  icon: lock
  color: blue

inputs:
  plan:
    description: The plan file. Its signature lies beside it, as PLAN.sig.
    required: true
  command:
    description: run, preview or check
    default: run
  working-directory:
    description: The workspace
    default: .
  base:
    description: The branch of origin that holds the trusted planlock.toml and .planlock/allowed_signers
    default: ${{ github.base_ref || github.event.repository.default_branch }}
  fetch-base:
    description: Set to false if the checkout has just fetched that branch and kept no credentials
    default: "true"
  signers:
    description: An allowed_signers file outside the checkout, to use instead of the base branch's
    default: ""
  report-key:
    description: An SSH key file outside the checkout, to sign the reports with
    default: ""
  planlock:
    description: The path of an installed planlock. Without it, planlock is built from this action's source.
    default: ""

outputs:
  exit-code:
    description: planlock's exit code
    value: ${{ steps.planlock.outputs.exit-code }}
  reports:
    description: The folder that holds report.json, .md, .sarif, .xml and .html
    value: ${{ steps.planlock.outputs.reports }}
  state:
    description: The XDG_STATE_HOME for a later planlock merge, undo or verify
    value: ${{ steps.planlock.outputs.state }}

runs:
  using: composite
  steps:
    - id: planlock
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs travel as variables, so none is ever read as shell code.
      env:
        INPUT_PLAN: ${{ inputs.plan }}
        INPUT_COMMAND: ${{ inputs.command }}
        INPUT_BASE: ${{ inputs.base }}
        INPUT_FETCH_BASE: ${{ inputs.fetch-base }}
        INPUT_SIGNERS: ${{ inputs.signers }}
        INPUT_REPORT_KEY: ${{ inputs.report-key }}
        INPUT_PLANLOCK: ${{ inputs.planlock }}
      run: bash "$GITHUB_ACTION_PATH/ci/action.sh"
