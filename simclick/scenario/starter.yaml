# A simclick scenario. Run it with `simclick run FILE`; `simclick list` shows every type.
# Every key has a default, and `x` is short for `{type: x}`.
name: my-experiment
seed: 1
replicates: 5            # Each has a fresh world, incumbent, users and clicks.

world:                   # The hidden truth. Or {type: letor, path: FILE}, judgments, explicit.
  type: synthetic
  queries: 200
  items: 1000
  candidates: 10         # For each query. With more than the page holds, some are never shown.

behaviour:               # How users click. Or cascade, dcm, dbn, trust, ubm, ccm.
  type: pbm
  examination: {power: 1}  # 1/k. Or a list with a value for each rank.

page: {size: 10}
traffic: {sessions_per_day: 1e5}

loop:
  cycles: 6              # The incumbent serves the first.
  retrain_every: 1d
  deploy_delay: 1h
  # window: 2d           # Train on the latest log only.

arms:                    # Each is a separate simulation that meets the same users.
  naive:
    ranker: {type: table, estimator: naive}
  debiased:
    ranker:
      type: table
      estimator: {type: ips, using: swap, clip: 0.1}
    policy: {type: swap, share: 2%}

estimators:              # Each is run on every arm's log, and scored against the truth.
  - rank_ctr
  - swap
  - naive
  - {type: ips, using: swap}
  - {type: ips, using: oracle, name: ips_oracle}

# sweep:                 # Run every combination.
#   behaviour: [pbm, cascade]

save_log: false          # true saves a row for each shown item.
