"""Training of bundles. The only package that imports TensorFlow.

Each method is a module in `methods` with three functions. `prepare(raw, picks, **options)` reduces
a scored recording to an example; `fit(examples, seed, **options)` gives a bundle; and
`predict(example, bundle)` gives what `compare` takes beside the example's `reference`.
"""
