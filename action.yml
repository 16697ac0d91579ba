name: passbar
description: Run an AI agent's evals and fail the job when the gate is red.
branding:
  icon: check-square
  color: green

inputs:
  args:
    description: >-
      Selectors and flags for `passbar eval`, split as a shell would split them, with no expansion.
    default: ""
  baseline:
    description: A baseline file. With one, the gate fails on regression and not on noise.
    default: ""
  working-directory:
    description: The folder to run in, relative to the workspace.
    default: .
  reports-directory:
    description: Where the results and reports go, relative to the working directory.
    default: passbar-reports
  python:
    description: The Python (3.11 or later) to install into. A Python agent's packages must be in it.
    default: python

outputs:
  reports-directory:
    description: The folder that holds results.json, junit.xml, report.md and report.html.
    value: ${{ steps.eval.outputs.reports-directory }}

runs:
  using: composite
  steps:
    - name: Install passbar
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_PYTHON: ${{ inputs.python }}
      run: |
        "$INPUT_PYTHON" -m pip install --quiet "$GITHUB_ACTION_PATH"

    - name: Run the evals
      id: eval
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_PYTHON: ${{ inputs.python }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_REPORTS: ${{ inputs.reports-directory }}
      run: |
        "$INPUT_PYTHON" "$GITHUB_ACTION_PATH/.github/run_action.py"
