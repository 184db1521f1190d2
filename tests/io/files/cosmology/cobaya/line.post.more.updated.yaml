theory: {}
likelihood:
  line:
    type: []
    speed: -1
    stop_at_error: false
    version: null
    external: 'lambda a, b: -0.5 * ((a - 1) ** 2 / 0.25 + (b + a) ** 2)'
    input_params:
    - a
    - b
    output_params: []
  extra:
    type: []
    speed: -1
    stop_at_error: false
    version: null
    external: 'lambda b: -0.5 * b ** 2 / 4'
prior: {}
params:
  a:
    prior:
      min: -5
      max: 5
    ref: 1
    proposal: 0.5
    latex: a
  b:
    prior:
      min: -9
      max: 9
    ref: -1
    proposal: 1
  total:
    derived: 'lambda a, b: a + b'
version: 3.6.2
output: line.post.more
