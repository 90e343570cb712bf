"""Each estimator's bias at infinite data, from expected counts in place of sampled ones."""
