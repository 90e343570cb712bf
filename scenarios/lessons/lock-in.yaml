description: >-
  Five of eight items fit on the page. The incumbent has the second best at rank 4 and leaves the best off the
  page. Weights mend the first fault; only exploration mends the second.
seed: 1
replicates: 10
vary_world: false  # The lesson follows one site.
references: false
world:
  type: explicit
  queries:
    shoes: {A: 0.35, B: 0.3, C: 0.42, D: 0.52, E: 0.2, F: 0.1, G: 0.15, H: 0.8}
behaviour: {type: pbm, examination: {power: 1}}
page: {size: 5}
traffic: {sessions_per_day: 2e4}
loop: {cycles: 6}
arms:
  raw clicks:
    ranker: {type: table, estimator: naive}
  weighted clicks:
    ranker: {type: table, estimator: {type: ips, using: swap}}
    policy: {type: swap, share: 10%}
  weights and exploration:
    ranker: {type: table, estimator: {type: ips, using: shuffle}}
    policy: {type: epsilon_greedy, share: 5%}
estimators: []
