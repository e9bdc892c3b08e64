# Atlantis's own plan step runs a pinned version by its full path, which no link on PATH can catch. So
# this replaces that one step. Applying, and `show -json` for policy checks, stay as they are.
repos:
  - id: /.*/
    workflow: tfrelay

workflows:
  tfrelay:
    plan:
      steps:
        - init
        - run:
            command: tfrelay-plan
            output: strip_refreshing
