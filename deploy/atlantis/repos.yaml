# Applying, and `show -json` for policy checks, stay as they are.
repos:
  - id: /.*/
    workflow: tfrelay

workflows:
  # Keeps Atlantis's own plan step, since no other uploads the plan to an external store.
  tfrelay:
    plan:
      steps:
        - run: tfrelay-wrap
        - env:
            name: PLAN_THROUGH_TFRELAY
            value: "true"
        - init
        - plan

  # For cores that can't be wrapped, such as those on a read-only mount. Not for external stores.
  tfrelay-run-step:
    plan:
      steps:
        - init
        - run:
            command: tfrelay-plan
            output: strip_refreshing
