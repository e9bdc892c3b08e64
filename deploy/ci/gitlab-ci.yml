# Copy to .gitlab-ci.yml, and plan.sh to ci/plan.sh. Push the image of deploy/job.Dockerfile to the
# project's registry, and set the masked CI/CD variable TFRELAY_CACHE_SECRET to a long random string:
# without it each job makes a key of its own, and the restored cache never hits. Don't mark it as
# protected, since such a variable is empty on other branches, and so in merge requests.
#
# Optional CI/CD variables: TFRELAY_REMOTE_CACHE (a URL), and TFRELAY_MAX_SLOWDOWN
# (such as 25%,10s), which fails a merge request whose plan got slower.
plan:
  image:
    name: $CI_REGISTRY_IMAGE/tfrelay-job:0.1.0
    entrypoint: [""]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables:
        TFRELAY_CI_CACHE_POLICY: pull
        TFRELAY_REMOTE_CACHE_READ_ONLY: "true"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables:
        TFRELAY_CI_CACHE_POLICY: pull-push
        PLAN_SAVE_BASELINE: "true"
  variables:
    # GitLab only keeps directories inside the project's.
    TFRELAY_CACHE_DIR: $CI_PROJECT_DIR/.tfrelay/cache
  cache:
    key: tfrelay
    paths: [.tfrelay/cache, .tfrelay/baseline]
    # Under another name, this variable would be part of the keys of --trust-cache.
    policy: $TFRELAY_CI_CACHE_POLICY
    # Without this, merge requests don't see the cache of a protected branch.
    unprotect: true
  script:
    - ci/plan.sh terraform
  after_script:
    - cat .tfrelay/reports/summary.md
  artifacts:
    when: always
    expose_as: Where the plan spent its time
    paths: [.tfrelay/reports/summary.md, .tfrelay/reports/report.html]
