# Start Prometheus with --web.enable-otlp-receiver --enable-feature=otlp-native-delta-ingestion.
storage:
  tsdb:
    # All runs write to the same series, and those that end together arrive in any order.
    out_of_order_time_window: 30m
