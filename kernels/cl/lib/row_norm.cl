// An RMS norm and its one row of weights, as part of another kernel.
typedef struct {
    global const float *weight;
    float eps;
} RowNorm;
