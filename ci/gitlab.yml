# Include this file from a project that merge requests cannot change, then:
#
#   plan:
#     extends: .planlock
#     image: IMAGE   # holds planlock, git, ssh-keygen and the plan's tools
#
# It needs no privileged runner and no services.
.planlock:
  variables:
    PLANLOCK_PLAN: plan.json
    PLANLOCK_COMMAND: run
  script:
    - |
      branch=${CI_MERGE_REQUEST_TARGET_BRANCH_NAME:-$CI_DEFAULT_BRANCH}
      git fetch --quiet --no-tags origin "+refs/heads/$branch:refs/remotes/origin/$branch"
      # A step can read the checkout, and the runner's URL for it holds the job's token.
      git remote set-url origin "$CI_PROJECT_URL.git"
      # The checkout may bring reports of its own, or a link in their place.
      rm -rf planlock-reports
      # Fresh state: an approval that an earlier job left on this machine must not count.
      XDG_STATE_HOME=$(mktemp -d)
      export XDG_STATE_HOME
      planlock "$PLANLOCK_COMMAND" --base "refs/remotes/origin/$branch" \
        --report planlock-reports/report.json --report planlock-reports/report.md \
        --report planlock-reports/report.xml --report planlock-reports/report.html \
        -- "$PLANLOCK_PLAN" </dev/null
  artifacts:
    when: always
    paths:
      - planlock-reports/
    reports:
      junit: planlock-reports/report.xml
