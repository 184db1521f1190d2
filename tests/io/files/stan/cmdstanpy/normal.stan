parameters { real<lower=0> sigma; }
model { sigma ~ lognormal(0, 1); }
generated quantities { real twice = 2 * sigma; }
