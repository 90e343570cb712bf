description: >-
  Two teams train the same ranker on weighted clicks. One launches it only if it wins on raw logged clicks, the
  other only if it wins an A/B test.
seed: 1
replicates: 5
vary_world: false  # The lesson follows one site.
references: false
world: {type: synthetic, queries: 50, items: 250, candidates: 10}
behaviour: {type: pbm, examination: {power: 1}}
traffic: {sessions_per_day: 1e5}
loop: {cycles: 4}
arms:
  raw-click gate:
    ranker: {type: table, estimator: {type: ips, using: swap}}
    policy: {type: swap, share: 5%}
    gate: {type: naive_ndcg, sessions: 5e4}
  A/B gate:
    ranker: {type: table, estimator: {type: ips, using: swap}}
    policy: {type: swap, share: 5%}
    gate: {type: ab_test, sessions: 5e4}
estimators: []
evaluate:
  arms: [raw-click gate]
  cycles: [1]
  methods:
    - {type: naive_ndcg, sessions: 5e4}
    - {type: weighted_dcg, estimator: {type: ips, using: swap}}
    - {type: ab_test, sessions: 5e4}
