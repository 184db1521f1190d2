// Every value spells out its own indices, so a test can tell whether it landed in the right place.
parameters {
  real x;
}
model {
  x ~ std_normal();
}
generated quantities {
  array[2] matrix[3, 2] cube;
  complex z = to_complex(x, -2);
  complex_vector[2] zs;
  tuple(real, vector[2]) pair = (x, [1, 2]');
  array[2] tuple(real, array[3] real) records;
  for (i in 1:2) {
    zs[i] = to_complex(i, -i);
    records[i].1 = i;
    for (j in 1:3) {
      records[i].2[j] = 10 * i + j;
      for (k in 1:2) cube[i, j, k] = 100 * i + 10 * j + k;
    }
  }
}
