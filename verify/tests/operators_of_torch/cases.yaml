cases:
  - attrs: {group: arithmetic}
    input_shape: [[3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6]]
    dtype: [float32, float32, float32, int64, bool, int32]
    value_range: [[-3, 3], [-2, 2], [0.05, 0.95], [0, 3], [0, 1], [-9, 9]]
  - attrs: {group: activations}
    input_shape: [[3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6]]
    dtype: [float32, float32, float32, int64, bool, int32]
    value_range: [[-3, 3], [-2, 2], [0.05, 0.95], [0, 3], [0, 1], [-9, 9]]
  - attrs: {group: integers}
    input_shape: [[3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6]]
    dtype: [float32, float32, float32, int64, bool, int32]
    value_range: [[-3, 3], [-2, 2], [0.05, 0.95], [0, 3], [0, 1], [-9, 9]]
  - attrs: {group: reductions}
    input_shape: [[3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6]]
    dtype: [float32, float32, float32, int64, bool, int32]
    value_range: [[-3, 3], [-2, 2], [0.05, 0.95], [0, 3], [0, 1], [-9, 9]]
  - attrs: {group: layouts}
    input_shape: [[3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6]]
    dtype: [float32, float32, float32, int64, bool, int32]
    value_range: [[-3, 3], [-2, 2], [0.05, 0.95], [0, 3], [0, 1], [-9, 9]]
  - attrs: {group: writes}
    input_shape: [[3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6]]
    dtype: [float32, float32, float32, int64, bool, int32]
    value_range: [[-3, 3], [-2, 2], [0.05, 0.95], [0, 3], [0, 1], [-9, 9]]
  - attrs: {group: indices}
    input_shape: [[3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6]]
    dtype: [float32, float32, float32, int64, bool, int32]
    value_range: [[-3, 3], [-2, 2], [0.05, 0.95], [0, 3], [0, 1], [-9, 9]]
  - attrs: {group: networks}
    input_shape: [[3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6]]
    dtype: [float32, float32, float32, int64, bool, int32]
    value_range: [[-3, 3], [-2, 2], [0.05, 0.95], [0, 3], [0, 1], [-9, 9]]
  - attrs: {group: losses}
    input_shape: [[3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6]]
    dtype: [float32, float32, float32, int64, bool, int32]
    value_range: [[-3, 3], [-2, 2], [0.05, 0.95], [0, 3], [0, 1], [-9, 9]]
  - attrs: {group: products}
    input_shape: [[3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6]]
    dtype: [float32, float32, float32, int64, bool, int32]
    value_range: [[-3, 3], [-2, 2], [0.05, 0.95], [0, 3], [0, 1], [-9, 9]]
  - attrs: {group: convolutions}
    input_shape: [[3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6], [3, 4, 6]]
    dtype: [float32, float32, float32, int64, bool, int32]
    value_range: [[-3, 3], [-2, 2], [0.05, 0.95], [0, 3], [0, 1], [-9, 9]]
