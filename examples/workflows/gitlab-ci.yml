# A .gitlab-ci.yml that writes the matrix as a child pipeline, and runs it.
# The runners need rocm-ports on PATH.
plan:
  stage: build
  script:
    - >-
      rocm-ports matrix.export --ci gitlab --select whisper/7.2/gfx942,whisper/7.2/gfx1151
      --runner gfx942=mi300x --runner gfx1151=strix-halo --gpu-policy required
  artifacts:
    paths: [runs/matrix]

matrix:
  stage: test
  variables:
    PLAN_PIPELINE: $CI_PIPELINE_ID
  trigger:
    strategy: depend
    include:
      - {artifact: runs/matrix/gitlab-ci.yml, job: plan}
