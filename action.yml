name: tfrelay plan
description: Plans through tfrelay, keeps its cache between jobs, and puts its report in the job's summary.

inputs:
  tool:
    description: terraform, tofu or terragrunt, which must be on PATH.
    default: terraform
  arguments:
    description: The plan's arguments, one on each line.
    default: ""
  working-directory:
    description: The root module, or the top of Terragrunt's units.
    default: .
  cache-secret:
    description: A long random secret. Without it the plan works, but the restored cache never hits.
    default: ""
  cache-scope:
    description: Tells apart the plans of one directory. Each scope has its own cache and baseline.
    default: ${{ toJSON(matrix) }}
  version:
    description: The release's tag, if the action isn't used by that tag.
    default: ""
  token:
    description: Reads the release. The default token can't read another private repository.
    default: ${{ github.token }}
  download-url:
    description: Where a release's files are, if not on GitHub.
    default: ""

runs:
  using: composite
  steps:
    - shell: bash
      env:
        GH_TOKEN: ${{ inputs.token }}
        REPOSITORY: ${{ github.action_repository }}
        VERSION: ${{ inputs.version || github.action_ref }}
        TFRELAY_DOWNLOAD_URL: ${{ inputs.download-url }}
      run: '"$GITHUB_ACTION_PATH/deploy/ci/action-install.sh"'

    - id: keys
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PLAN_SCOPE: ${{ inputs.cache-scope }}
        PLAN_BASELINE: ${{ runner.temp }}/tfrelay-kept/baseline
        PLAN_TOOL: ${{ inputs.tool }}
        PLAN_ARGUMENTS: ${{ inputs.arguments }}
      run: '"$GITHUB_ACTION_PATH/deploy/ci/action-keys.sh"'

    # A saved cache never changes, so each push saves a new one, and every job restores the latest.
    - id: restore
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/tfrelay-kept
        key: ${{ steps.keys.outputs.key }}
        restore-keys: |
          ${{ steps.keys.outputs.same-plan }}
          ${{ steps.keys.outputs.same-scope }}

    - shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        TFRELAY_CACHE_DIR: ${{ runner.temp }}/tfrelay-kept/cache
        TFRELAY_CACHE_SECRET: ${{ inputs.cache-secret || env.TFRELAY_CACHE_SECRET }}
        PLAN_BASELINE: ${{ runner.temp }}/tfrelay-kept/baseline
        PLAN_SAVE_BASELINE: ${{ github.event_name == 'push' }}
        PLAN_TOOL: ${{ inputs.tool }}
        PLAN_ARGUMENTS: ${{ inputs.arguments }}
      run: '"$GITHUB_ACTION_PATH/deploy/ci/action-plan.sh"'

    - if: github.event_name == 'push'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/tfrelay-kept
        key: ${{ steps.restore.outputs.cache-primary-key }}
