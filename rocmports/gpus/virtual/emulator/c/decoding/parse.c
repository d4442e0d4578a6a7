/* Splits the disassembler's text into a mnemonic, operands and modifiers. */
#include <ctype.h>

#include "../instruction.h"

static const struct {
    const char *name;
    int number, count;
} named_registers[] = {
    {"vcc", VCC, 2},
    {"vcc_lo", VCC, 1},
    {"vcc_hi", VCC + 1, 1},
    {"exec", EXEC, 2},
    {"exec_lo", EXEC, 1},
    {"exec_hi", EXEC + 1, 1},
    {"flat_scratch", FLAT_SCRATCH, 2},
    {"flat_scratch_lo", FLAT_SCRATCH, 1},
    {"flat_scratch_hi", FLAT_SCRATCH + 1, 1},
    {"m0", M0, 1},
    {"src_scc", SCC, 1},
    {"null", ZERO, 1},
};

static const struct {
    const char *prefix;
    enum operand_kind kind;
    int first;
} register_files[] = {
    {"v", VECTOR_REGISTER, 0},
    {"a", VECTOR_REGISTER, FIRST_AGPR},
    {"s", SCALAR_REGISTER, 0},
    {"ttmp", SCALAR_REGISTER, TTMP},
};

bool starts_with(const char *text, const char *start) {
    return !strncmp(text, start, strlen(start));
}

/* Takes off an opening such as "neg(", and the last letter, which closes it. */
static bool unwrap(char **word, const char *opening) {
    if (!starts_with(*word, opening) || !(*word)[strlen(opening)]) return false;
    *word += strlen(opening);
    (*word)[strlen(*word) - 1] = 0;
    return true;
}

static bool parse_register(char *word, struct operand *operand) {
    for (int i = 0; i < COUNT(named_registers); i++) {
        if (strcmp(word, named_registers[i].name)) continue;
        operand->kind = SCALAR_REGISTER;
        operand->number = named_registers[i].number;
        operand->count = named_registers[i].count;
        return true;
    }
    for (int i = 0; i < COUNT(register_files); i++) {
        if (!starts_with(word, register_files[i].prefix)) continue;
        char *rest = word + strlen(register_files[i].prefix);
        if (*rest != '[' && !isdigit(*rest)) continue;
        int first = strtol(rest + (*rest == '['), &rest, 10);
        operand->kind = register_files[i].kind;
        operand->number = register_files[i].first + first;
        operand->count = *rest == ':' ? atoi(rest + 1) - first + 1 : 1;
        operand->half = *rest == '.' ? rest[1] : 0;
        return true;
    }
    return false;
}

/* Only inline constants are written with a point. strtod would follow the program's locale. */
static f64 parse_real(const char *word) {
    if (starts_with(word, "0.159")) return 0x1.45f306dc9c882p-3; /* 1 / (2 pi) */
    return (*word == '-' ? -1 : 1) * (abs(atoi(word)) + atoi(strchr(word, '.') + 1) / 10.0);
}

static struct operand parse_operand(char *word) {
    struct operand operand = {.kind = OTHER};
    operand.negate = *word == '-' && !isdigit(word[1]);
    word += operand.negate;
    operand.negate |= unwrap(&word, "neg(");
    operand.absolute = unwrap(&word, "|") || unwrap(&word, "abs(");
    operand.extend_sign = unwrap(&word, "sext(");
    unwrap(&word, "lit("); /* Since ROCm 7.2, for a literal that could have been inline. */
    operand.text = word;
    if (parse_register(word, &operand)) return operand;
    if (!strcmp(word, "off")) operand.kind = OFF;
    if (!isdigit(word[*word == '-'])) return operand;
    operand.kind = strchr(word, 'x') ? LITERAL : strchr(word, '.') ? REAL : INTEGER;
    if (operand.kind == REAL) operand.real = parse_real(word);
    else operand.integer = strtoull(word, NULL, 0);
    return operand;
}

/* Cuts off the next word. Commas and spaces within brackets do not end it. */
static char *next_word(char **rest, bool *comma_follows) {
    char *word = *rest + strspn(*rest, " \t"), *end = word;
    for (int depth = 0; *end && (depth || !strchr(" \t,", *end)); end++)
        depth += !!strchr("([", *end) - !!strchr(")]", *end);
    *comma_follows = *end == ',';
    *rest = end + (*end != 0);
    *end = 0;
    return *word ? word : NULL;
}

/* The encoding that a suffix names shows in the operands and modifiers too. */
static void drop_encoding(char *name) {
    static const char *suffixes[] = {"_dpp", "_sdwa", "_e32", "_e64"};
    for (int i = 0; i < COUNT(suffixes); i++) {
        char *found = strstr(name, suffixes[i]);
        if (found && !found[strlen(suffixes[i])]) *found = 0;
    }
}

/* Commas separate the operands, and spaces the modifiers that follow. */
void parse(struct instruction *in, const char *text) {
    char *rest = in->words;
    bool comma_follows, is_operand = true;
    snprintf(in->words, sizeof in->words, "%s", text);
    in->name = next_word(&rest, &comma_follows) ?: rest;
    drop_encoding(in->name);
    for (char *word; (word = next_word(&rest, &comma_follows)); is_operand &= comma_follows) {
        /* The last operand stays absent, so that lowerings may look one past those there are. */
        if (in->operand_count + 1 == COUNT(in->operands)) return refuse(in, "too many operands");
        if (in->modifier_count == COUNT(in->modifiers)) return refuse(in, "too many modifiers");
        if (is_operand) {
            in->operands[in->operand_count++] = parse_operand(word);
            continue;
        }
        char *value = strchrnul(word, ':');
        if (*value) *value++ = 0;
        in->modifiers[in->modifier_count++] = (struct modifier){word, value, false};
    }
}

/* Returns a modifier's value, which may be empty, or NULL if it is absent. An instruction is
   refused unless its lowering asks for every modifier that it has. */
const char *modifier(struct instruction *in, const char *name) {
    for (int i = 0; i < in->modifier_count; i++) {
        if (strcmp(in->modifiers[i].name, name)) continue;
        in->modifiers[i].used = true;
        return in->modifiers[i].value;
    }
    return NULL;
}

i64 modifier_number(struct instruction *in, const char *name, i64 otherwise) {
    const char *value = modifier(in, name);
    return value ? strtoll(value, NULL, 0) : otherwise;
}

/* Packs a list of digits such as [1,0,1], its first item lowest. */
u32 modifier_list(struct instruction *in, const char *name, int bits_each, u32 otherwise) {
    const char *value = modifier(in, name);
    if (!value) return otherwise;
    u32 packed = 0;
    for (int shift = 0; (*value == '[' || *value == ',') && value[1];
         value += 2, shift += bits_each)
        packed |= (value[1] - '0') << shift;
    return packed;
}
