/* OpenBLAS's kernel of every product of matrices, real or complex, general or triangular.
 *
 * It gets both factors packed in strips, and adds alpha times their product to C, a tile at a time.
 * A complex tile is a real one of twice the height and width, whose parts are combined at the end.
 * The largest tile has eight vectors, which leaves room in 16 registers for the factors. */
#include "common.h"

#define INLINE static inline __attribute__((always_inline))

#if defined(RN) || defined(RT) || defined(CN) || defined(CT) || defined(RR) || defined(RC) || \
    defined(CR) || defined(CC)
#define SIGN_OF_A -1
#else
#define SIGN_OF_A 1
#endif
#if defined(NR) || defined(NC) || defined(TR) || defined(TC) || defined(RR) || defined(RC) || \
    defined(CR) || defined(CC)
#define SIGN_OF_B -1
#else
#define SIGN_OF_B 1
#endif
/* A triangular product replaces C. */
#ifdef TRMMKERNEL
#define PUT =
#else
#define PUT +=
#endif

typedef struct {
    BLASLONG rows, depth, ldc, offset;
    FLOAT alpha, alpha_imaginary;
    const FLOAT *a;
} Product;

/* The steps of a tile that do not lie in the triangle's zeros. */
INLINE void narrow(const Product *p, BLASLONG row, int rows, BLASLONG column, int columns,
                   BLASLONG *first, BLASLONG *end) {
#if defined(TRMMKERNEL) && defined(LEFT) && defined(TRANSA)
    *end = p->offset + row + rows;
#elif defined(TRMMKERNEL) && defined(LEFT)
    *first = p->offset + row;
#elif defined(TRMMKERNEL) && defined(TRANSA)
    *first = column - p->offset;
#elif defined(TRMMKERNEL)
    *end = column - p->offset + columns;
#endif
}

#ifdef COMPLEX
#define STORE(rows) \
    for (int i = 0; i < rows; i++) { \
        FLOAT real = sums[2 * j][2 * i] - SIGN_OF_A * SIGN_OF_B * sums[2 * j + 1][2 * i + 1]; \
        FLOAT imaginary = SIGN_OF_A * sums[2 * j][2 * i + 1] + SIGN_OF_B * sums[2 * j + 1][2 * i]; \
        to[2 * i] PUT p->alpha * real - p->alpha_imaginary * imaginary; \
        to[2 * i + 1] PUT p->alpha * imaginary + p->alpha_imaginary * real; \
    }
#else
#define STORE(rows) *(Column *)to PUT p->alpha * sums[j];
#endif

#define TILES(height) \
    for (; height <= GEMM_UNROLL_M && p->rows - row >= height; row += height) { \
        typedef FLOAT Column \
            __attribute__((vector_size(height * COMPSIZE * SIZE), aligned(SIZE), may_alias)); \
        BLASLONG first = 0, end = p->depth; \
        narrow(p, row, height, column, columns, &first, &end); \
        const Column *left = (const Column *)(p->a + row * p->depth * COMPSIZE) + first; \
        const FLOAT *right = b + first * columns * COMPSIZE; \
        Column sums[4] = {0}; \
        _Pragma("clang loop unroll_count(4)") for (BLASLONG k = first; k < end; k++, left++) \
            _Pragma("unroll") for (int j = 0; j < columns * COMPSIZE; j++) \
                sums[j] += *left * *right++; \
        _Pragma("unroll") for (int j = 0; j < columns; j++) { \
            FLOAT *to = c + (j * p->ldc + row) * COMPSIZE; \
            STORE(height) \
        } \
    }

INLINE void strip(const Product *p, BLASLONG column, int columns, const FLOAT *b, FLOAT *c) {
    BLASLONG row = 0;
    b += column * p->depth * COMPSIZE;
    c += column * p->ldc * COMPSIZE;
    TILES(8) TILES(4) TILES(2) TILES(1)
}

int CNAME(BLASLONG rows, BLASLONG columns, BLASLONG depth, FLOAT alpha,
#ifdef COMPLEX
          FLOAT alpha_imaginary,
#endif
          FLOAT *a, FLOAT *b, FLOAT *c, BLASLONG ldc
#ifdef TRMMKERNEL
          , BLASLONG offset
#endif
) {
    Product p = {.rows = rows, .depth = depth, .ldc = ldc, .alpha = alpha, .a = a};
#ifdef COMPLEX
    p.alpha_imaginary = alpha_imaginary;
#endif
#ifdef TRMMKERNEL
    p.offset = offset;
#endif
    BLASLONG column = 0;
#ifndef COMPLEX
    for (; columns - column >= 4; column += 4) strip(&p, column, 4, b, c);
#endif
    for (; columns - column >= 2; column += 2) strip(&p, column, 2, b, c);
    if (column < columns) strip(&p, column, 1, b, c);
    return 0;
}
