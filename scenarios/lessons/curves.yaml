description: >-
  A good ranker puts good items on top, so click rate falls faster with rank than examination does. Swaps,
  shuffles and a second ranker each move items between ranks, which tells the two apart.
seed: 1
replicates: 8
vary_world: false  # The lesson follows one site.
references: false
world: {type: synthetic, queries: 50, items: 500, candidates: 10, quality: 0.7, fit: 0.7, incumbent_noise: 0.5}
behaviour: {type: pbm, examination: {power: 0.7}}
traffic: {sessions_per_day: 2e5}
loop: {cycles: 1}
arms:
  untouched: incumbent
  swaps: {policy: {type: swap, share: 20%}}
  shuffles: {policy: {type: shuffle, share: 20%}}
  two rankers:
    split:
      - {ranker: incumbent, share: 0.5}
      - {ranker: perturbed, share: 0.5}
estimators: [rank_ctr, swap, shuffle, all_pairs, pbm_em]
