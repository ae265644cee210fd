// Hyper-connections, which widen a model's residual to several streams.

#include "lib/activation.cl"

#ifdef BUILD_hyper_mix
#if STREAMS <= 8
#define EACH_STREAM(i) UNROLL for (uint i = 0; i < STREAMS; i++)
#else
#define EACH_STREAM(i) for (uint i = 0; i < STREAMS; i++)
#endif

// Divides each line of the matrix by its sum. Lines start `apart`, and go on by `along`.
INLINE void balance(float *matrix, const uint apart, const uint along, float eps) {
    EACH_STREAM(line) {
        float sum = eps;
        EACH_STREAM(i) sum += matrix[line * apart + i * along];
        const float factor = 1.0f / sum;
        EACH_STREAM(i) matrix[line * apart + i * along] *= factor;
    }
}

// A thread keeps one token's matrix in its registers.
KERNEL hyper_mix(PARAMETERS) {
    ARGUMENTS;
    const uint token = get_global_id(0);
    if (token >= dst.ne.z) return;
    const float scale = nth(scales, 2);
    float matrix[STREAMS * STREAMS];
    EACH_STREAM(row) {
        float *shares = matrix + row * STREAMS, top = -INFINITY, total = 0.0f;
        EACH_STREAM(i) {
            const uint e = (2 + row) * STREAMS + i;
            shares[i] = get(mixes, (uint4)(e, token, 0, 0)) * scale + get(base, (uint4)(e, 0, 0, 0));
            top = fmax(top, shares[i]);
        }
        EACH_STREAM(i) {
            shares[i] = exp(shares[i] - top);
            total += shares[i];
        }
        EACH_STREAM(i) shares[i] = shares[i] / total + eps;
    }
    balance(matrix, 1, STREAMS, eps);
    for (uint done = 1; done < iterations; done++) {
        balance(matrix, STREAMS, 1, eps);
        balance(matrix, 1, STREAMS, eps);
    }
    EACH_STREAM(row) EACH_STREAM(i) put(dst, (uint4)(i, row, token, 0), matrix[row * STREAMS + i]);
}
#endif

#ifdef BUILD_hyper_pre
KERNEL hyper_pre(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    float sum = 0.0f;
    for (uint stream = 0; stream < x.ne.y; stream++) {
        const uint4 from = (uint4)(i.x, stream, i.y, 0);
        sum += get(x, from) * (IS_GATED ? sigmoid(get(weights, from)) : get(weights, (uint4)(stream, i.y, 0, 0)));
    }
    put(dst, i, sum * scale);
}
#endif

#ifdef BUILD_hyper_post
KERNEL hyper_post(PARAMETERS) {
    ARGUMENTS;
    OWN_ELEMENT(i, dst);
    float sum = get(x, (uint4)(i.xz, 0, 0)) * get(weights, (uint4)(i.yz, 0, 0));
#if HAS_SHARES
    for (uint stream = 0; stream < residual.ne.y; stream++) {
        sum += get(residual, (uint4)(i.x, stream, i.z, 0)) * get(shares, (uint4)(i.y, stream, i.z, 0));
    }
#else
    sum += get(residual, i);
#endif
    put(dst, i, sum);
}
#endif
