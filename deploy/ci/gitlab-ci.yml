# Copy to .gitlab-ci.yml. Push the image of deploy/job.Dockerfile to the project's registry, and
# set the masked CI/CD variable TFRELAY_CACHE_SECRET to a long random string: without it each job
# makes a key of its own, and the restored cache never hits.
plan:
  image:
    name: $CI_REGISTRY_IMAGE/tfrelay-job:0.1.0
    entrypoint: [""]
  variables:
    # GitLab only keeps directories inside the project's.
    TFRELAY_CACHE_DIR: $CI_PROJECT_DIR/.tfrelay-cache
  cache:
    key: tfrelay
    paths: [.tfrelay-cache]
    when: always
  script:
    - terraform init -input=false
    - tfrelay --profile plan.profile terraform plan -input=false
    - tfrelay report plan.profile --format html >plan.html
  artifacts:
    expose_as: Where the plan spent its time
    paths: [plan.html]
