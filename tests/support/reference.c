#include "reference.h"

#include "check.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

enum kind { RAW, INTEGER, REAL, COMPLEX, TRUTH, PAIR };
enum scalar { NONE, SIGNED, UNSIGNED, HALF, BRAIN, SINGLE, DOUBLE, EXTENDED };

struct field {
    enum scalar scalar;
    size_t offset, bytes;
};

#define PLAIN(name, kind, scalar, c_type)                                                          \
    {                                                                                              \
        name, kind, sizeof(c_type), {scalar, 0, sizeof(c_type)}, { NONE, 0, 0 }                    \
    }
#define BOTH(first_type, second_type)                                                              \
    struct {                                                                                       \
        first_type first;                                                                          \
        second_type second;                                                                        \
    }
#define TWO(name, kind, scalar, c_type, second_scalar, second_type)                                \
    {                                                                                              \
        name, kind, sizeof(BOTH(c_type, second_type)), {scalar, 0, sizeof(c_type)},                \
        {                                                                                          \
            second_scalar, sizeof(c_type) < 4 ? 4 : sizeof(c_type), sizeof(second_type)            \
        }                                                                                          \
    }

static const struct format {
    const char *name;
    enum kind kind;
    size_t bytes;
    struct field first, second;
} formats[TYPES] = {
    [STRATA_BYTE] = PLAIN("byte", RAW, UNSIGNED, uint8_t),
    PLAIN("int8", INTEGER, SIGNED, int8_t),
    PLAIN("uint8", INTEGER, UNSIGNED, uint8_t),
    PLAIN("int16", INTEGER, SIGNED, int16_t),
    PLAIN("uint16", INTEGER, UNSIGNED, uint16_t),
    PLAIN("int32", INTEGER, SIGNED, int32_t),
    PLAIN("uint32", INTEGER, UNSIGNED, uint32_t),
    PLAIN("int64", INTEGER, SIGNED, int64_t),
    PLAIN("uint64", INTEGER, UNSIGNED, uint64_t),
    PLAIN("float16", REAL, HALF, uint16_t),
    PLAIN("bfloat16", REAL, BRAIN, uint16_t),
    PLAIN("float32", REAL, SINGLE, float),
    PLAIN("float64", REAL, DOUBLE, double),
    PLAIN("long double", REAL, EXTENDED, long double),
    TWO("complex float32", COMPLEX, SINGLE, float, SINGLE, float),
    TWO("complex float64", COMPLEX, DOUBLE, double, DOUBLE, double),
    TWO("complex long double", COMPLEX, EXTENDED, long double, EXTENDED, long double),
    PLAIN("bool", TRUTH, UNSIGNED, bool),
    TWO("int16+int32", PAIR, SIGNED, int16_t, SIGNED, int32_t),
    TWO("int32+int32", PAIR, SIGNED, int32_t, SIGNED, int32_t),
    TWO("int64+int32", PAIR, SIGNED, int64_t, SIGNED, int32_t),
    TWO("float32+int32", PAIR, SINGLE, float, SIGNED, int32_t),
    TWO("float64+int32", PAIR, DOUBLE, double, SIGNED, int32_t),
    TWO("long double+int32", PAIR, EXTENDED, long double, SIGNED, int32_t),
    TWO("float32+float32", PAIR, SINGLE, float, SINGLE, float),
    TWO("float64+float64", PAIR, DOUBLE, double, DOUBLE, double),
};

const char *reference_op_name(strata_op op)
{
    static const char *const names[OPS - STRATA_SUM] = {
        "sum", "product", "min",    "max",    "bit and", "bit or", "bit xor",     "and",
        "or",  "xor",     "minloc", "maxloc", "average", "user",   "ordered user"};
    return op ? names[op - STRATA_SUM] : "none";
}

const char *reference_type_name(strata_type type)
{
    return type < TYPES ? formats[type].name : "opaque";
}

size_t reference_size(strata_type type)
{
    return type < TYPES ? formats[type].bytes : type - STRATA_OPAQUE(0);
}

static bool is_user(strata_op op) { return op >= OP_USER_COMMUTATIVE; }
static bool is_bitwise(strata_op op) { return op >= STRATA_BIT_AND && op <= STRATA_BIT_XOR; }

static bool is_logical(strata_op op)
{
    return op >= STRATA_LOGICAL_AND && op <= STRATA_LOGICAL_XOR;
}

bool reference_is_legal(strata_op op, strata_type type)
{
    if (type >= TYPES)
        return is_user(op);
    /* The user ops would turn other types' elements into invalid values, or rely on padding. */
    switch (formats[type].kind) {
    case RAW: return is_bitwise(op) || is_user(op);
    case INTEGER: return op <= STRATA_LOGICAL_XOR || is_user(op);
    case REAL: return op <= STRATA_MAX || op == STRATA_AVERAGE;
    case COMPLEX: return op <= STRATA_PRODUCT || op == STRATA_AVERAGE;
    case TRUTH: return is_logical(op);
    default: return op == STRATA_MINLOC || op == STRATA_MAXLOC;
    }
}

/* ---- The user ops ------------------------------------------------------------------------- */

static void add_bytes(const void *left, void *right, size_t count, strata_type type, void *context)
{
    CHECK(context == formats);
    size_t bytes = count * reference_size(type);
    for (size_t i = 0; i < bytes; i++)
        ((uint8_t *)right)[i] += ((const uint8_t *)left)[i] + 1;
}

/* Each two bytes are the map x -> ax + b, and maps compose. An odd byte keeps the leftmost. */
static void compose(const void *left, void *right, size_t count, strata_type type, void *context)
{
    CHECK(context == formats);
    const uint8_t *first = left;
    uint8_t *then = right;
    size_t bytes = reference_size(type);
    for (size_t element = 0; element < count; element++, first += bytes, then += bytes) {
        for (size_t i = 0; i + 1 < bytes; i += 2) {
            then[i + 1] += then[i] * first[i + 1];
            then[i] *= first[i];
        }
        if (bytes % 2)
            then[bytes - 1] = first[bytes - 1];
    }
}

static strata_op handles[2];

static void make_handles(void)
{
    CHECK_OK(strata_op_create(add_bytes, (void *)formats, true, &handles[0]));
    CHECK_OK(strata_op_create(compose, (void *)formats, false, &handles[1]));
}

strata_op reference_handle(strata_op op)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!is_user(op))
        return op;
    pthread_once(&once, make_handles);
    return handles[op - OP_USER_COMMUTATIVE];
}

/* ---- Numbers in memory, which is little-endian -------------------------------------------- */

static uint64_t load_integer(const struct field *field, const void *element)
{
    uint64_t bits = 0, sign = UINT64_C(1) << (8 * field->bytes - 1) % 64;
    memcpy(&bits, (const char *)element + field->offset, field->bytes);
    return field->scalar == SIGNED ? (bits ^ sign) - sign : bits;
}

static void store_integer(const struct field *field, void *element, uint64_t bits)
{
    memcpy((char *)element + field->offset, &bits, field->bytes);
}

/* The 16-bit formats. Operands are never subnormal, and results that are not exact are cut. */
static int fraction_bits(const struct field *field) { return field->scalar == HALF ? 10 : 7; }
static int exponent_bias(const struct field *field) { return field->scalar == HALF ? 15 : 127; }

static double widen(const struct field *field, uint64_t bits)
{
    int shift = fraction_bits(field), exponent = (int)(bits & 0x7fff) >> shift;
    double fraction = ldexp((double)(bits % (1U << shift)), -shift) + (exponent != 0);
    return ldexp(bits >> 15 ? -fraction : fraction, exponent - exponent_bias(field));
}

static uint64_t narrow(const struct field *field, double value)
{
    int exponent, shift = fraction_bits(field);
    double fraction = 2 * frexp(fabs(value), &exponent) - 1;
    if (value == 0)
        return 0;
    return (value < 0 ? 0x8000 : 0) | (uint64_t)(exponent - 1 + exponent_bias(field)) << shift |
           (uint64_t)ldexp(fraction, shift);
}

union number {
    float single;
    double twice;
    long double extended;
};

static double load(const struct field *field, const void *element)
{
    union number number = {.extended = 0};
    memcpy(&number, (const char *)element + field->offset, field->bytes);
    switch (field->scalar) {
    case NONE: return 0;
    case HALF:
    case BRAIN: return widen(field, load_integer(field, element));
    case SINGLE: return number.single;
    case DOUBLE: return number.twice;
    case EXTENDED: return (double)number.extended;
    default: return (double)(int64_t)load_integer(field, element);
    }
}

static void store(const struct field *field, void *element, double value)
{
    union number number;
    memset(&number, 0, sizeof number);
    switch (field->scalar) {
    case HALF:
    case BRAIN: store_integer(field, element, narrow(field, value)); return;
    case SINGLE: number.single = (float)value; break;
    case DOUBLE: number.twice = value; break;
    case EXTENDED: number.extended = value; break;
    default: store_integer(field, element, (uint64_t)(int64_t)value); return;
    }
    /* x86 leaves the last six bytes of a long double unspecified. */
    bool padded = field->scalar == EXTENDED && __LDBL_MANT_DIG__ == 64;
    memcpy((char *)element + field->offset, &number, padded ? 10 : field->bytes);
}

/* ---- Operands and results ----------------------------------------------------------------- */

static bool is_integral(const struct format *format)
{
    return format->kind == RAW || format->kind == INTEGER || format->kind == TRUTH;
}

static uint64_t draw_integer(struct dice *dice, strata_op op, const struct format *format)
{
    uint64_t a = dice_word(dice), b = dice_word(dice), c = dice_word(dice);
    bool truth = dice_one_in(dice, op == STRATA_LOGICAL_XOR ? 2 : 6) != (op == STRATA_LOGICAL_AND);
    if (format->kind == TRUTH)
        return truth;
    /* Chosen so that many ranks' operands do not all reduce to the same value. */
    switch (op) {
    case STRATA_PRODUCT: return a | 1;
    case STRATA_BIT_AND: return a | b | c;
    case STRATA_BIT_OR: return a & b & c;
    default: return is_logical(op) ? (uint64_t)truth << a % (8 * format->bytes) : a;
    }
}

void reference_draw(struct dice *dice, strata_op op, strata_type type, int rank, void *element)
{
    memset(element, 0, reference_size(type));
    if (is_user(op)) {
        for (size_t i = 0; i < reference_size(type); i++)
            ((uint8_t *)element)[i] = (uint8_t)(dice_word(dice) | (i % 2 == 0));
        return;
    }
    const struct format *format = &formats[type];
    if (is_integral(format)) {
        store_integer(&format->first, element, draw_integer(dice, op, format));
        return;
    }
    int most = format->kind == PAIR || format->bytes == 2 ? 2 : 1000;
    double first = dice_between(dice, -most, most), second = dice_between(dice, -1000, 1000);
    if (op == STRATA_PRODUCT) {
        double size =
            ldexp(dice_one_in(dice, 2) ? 1 : -1, rank < 10 ? dice_between(dice, -1, 1) : 0);
        bool imaginary = format->kind == COMPLEX && dice_one_in(dice, 2);
        first = imaginary ? 0 : size;
        second = imaginary ? size : 0;
    }
    store(&format->first, element, first);
    store(&format->second, element, second);
}

static uint64_t combine_integers(strata_op op, bool is_signed, uint64_t a, uint64_t b)
{
    bool less = is_signed ? (int64_t)a < (int64_t)b : a < b;
    switch (op) {
    case STRATA_SUM: return a + b;
    case STRATA_PRODUCT: return a * b;
    case STRATA_MIN: return less ? a : b;
    case STRATA_MAX: return less ? b : a;
    case STRATA_BIT_AND: return a & b;
    case STRATA_BIT_OR: return a | b;
    case STRATA_BIT_XOR: return a ^ b;
    case STRATA_LOGICAL_AND: return a && b;
    case STRATA_LOGICAL_OR: return a || b;
    default: return !a != !b;
    }
}

struct value {
    double first, second;
};

static struct value load_value(const struct format *format, const void *element)
{
    return (struct value){load(&format->first, element), load(&format->second, element)};
}

static struct value combine_values(strata_op op, struct value a, struct value b)
{
    if (op == STRATA_SUM || op == STRATA_AVERAGE)
        return (struct value){a.first + b.first, a.second + b.second};
    if (op == STRATA_PRODUCT)
        return (struct value){a.first * b.first - a.second * b.second,
                              a.first * b.second + a.second * b.first};
    if (a.first == b.first)
        return a.second < b.second ? a : b;
    return (a.first < b.first) == (op == STRATA_MIN || op == STRATA_MINLOC) ? a : b;
}

void reference_fold(strata_op op, strata_type type, const void *elements, int count, void *result)
{
    size_t bytes = reference_size(type);
    const char *next = elements;
    if (is_user(op)) {
        memcpy(result, next + (count - 1) * bytes, bytes);
        for (int i = count - 2; i >= 0; i--)
            (op == OP_USER_ORDERED ? compose : add_bytes)(next + i * bytes, result, 1, type,
                                                          (void *)formats);
        return;
    }
    const struct format *format = &formats[type];
    memset(result, 0, bytes);
    if (is_integral(format)) {
        uint64_t whole = load_integer(&format->first, next);
        for (int i = 1; i < count; i++)
            whole = combine_integers(op, format->first.scalar == SIGNED, whole,
                                     load_integer(&format->first, next + i * bytes));
        store_integer(&format->first, result, is_logical(op) ? whole != 0 : whole);
        return;
    }
    struct value whole = load_value(format, next);
    for (int i = 1; i < count; i++)
        whole = combine_values(op, whole, load_value(format, next + i * bytes));
    int divisor = op == STRATA_AVERAGE ? count : 1;
    store(&format->first, result, whole.first / divisor);
    store(&format->second, result, whole.second / divisor);
}

bool reference_same(strata_op op, strata_type type, const void *got, const void *want)
{
    static const double last_place[EXTENDED + 1] = {
        [HALF] = 0x1p-10, 0x1p-7, 0x1p-23, 0x1p-52, 0x1p-52};
    if (is_user(op) || is_integral(&formats[type]))
        return memcmp(got, want, reference_size(type)) == 0;
    const struct format *format = &formats[type];
    struct value a = load_value(format, got), b = load_value(format, want);
    double slack = op == STRATA_AVERAGE ? last_place[format->first.scalar] : 0;
    return fabs(a.first - b.first) <= slack * fabs(b.first) &&
           fabs(a.second - b.second) <= slack * fabs(b.second);
}
