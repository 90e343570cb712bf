description: >-
  Ten equally good items, and the true curve to weight their clicks by. Weights remove the bias and add noise;
  a floor on examination trades some of that noise for bias.
seed: 1
replicates: 80
vary_world: false  # The lesson follows one site.
references: false
world:
  type: explicit
  queries:
    shoes: {A: 0.3, B: 0.3, C: 0.3, D: 0.3, E: 0.3, F: 0.3, G: 0.3, H: 0.3, I: 0.3, J: 0.3}
behaviour: {type: pbm, examination: {power: 1.5}}
traffic: {sessions_per_day: 2000}
loop: {cycles: 1}
arms: {site: incumbent}
estimators:
  - rank_ctr
  - {type: ips, using: oracle, clip: 1, name: raw}  # Every weight is 1.
  - {type: ips, using: oracle, name: weighted}
  - {type: ips, using: oracle, clip: 0.1, name: clipped}
