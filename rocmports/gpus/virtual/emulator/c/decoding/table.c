/* The table of meanings by mnemonic, and the translation of one line of text into steps. */
#include <fnmatch.h>
#include <stdarg.h>

#include "../memory.h"

/* The linker gathers every MEANING between these. */
extern const struct definition __start_definitions[], __stop_definitions[];

static struct meaning meanings[4096], wildcards[64];
static int wildcard_count;

static struct meaning *slot_for(const char *name) {
    u32 hash = 0;
    for (const char *letter = name; *letter; letter++) hash = hash * 131 + *letter;
    for (;; hash++) {
        struct meaning *slot = &meanings[hash % COUNT(meanings)];
        if (!*slot->name || !strcmp(slot->name, name)) return slot;
    }
}

static void add_meaning(const struct meaning *meaning) {
    bool is_wildcard = strchr(meaning->name, '*');
    struct meaning *slot = is_wildcard ? &wildcards[wildcard_count++] : slot_for(meaning->name);
    if (wildcard_count == COUNT(wildcards) || *slot->name) {
        fprintf(stderr, "The emulator defines %s twice, or has no room for it.\n", meaning->name);
        abort();
    }
    *slot = *meaning;
}

__attribute__((constructor)) static void fill_table(void) {
    for (const struct definition *each = __start_definitions; each < __stop_definitions; each++) {
        struct meaning meaning = {each->lower, each->run, "", ""};
        const char *rest = each->spellings;
        for (int length; sscanf(rest, "%47s%n", meaning.name, &length) == 1; rest += length) {
            if (strchr(meaning.name, '=')) sscanf(meaning.name, "%11s", meaning.signature);
            else add_meaning(&meaning);
        }
    }
}

/* Returns NULL if there is none. Wildcards do not count here. */
const struct meaning *meaning_of(const char *name) {
    const struct meaning *found = slot_for(name);
    return *found->name ? found : NULL;
}

/* The same for a name that is made from another. */
const struct meaning *variant_of(const char *format, ...) {
    char name[sizeof meanings->name];
    va_list values;
    va_start(values, format);
    vsnprintf(name, sizeof name, format, values);
    va_end(values);
    return meaning_of(name);
}

/* Lets a lowering borrow the step of an instruction that is in the table. */
handler *step_of(const char *name) { return meaning_of(name)->run; }

static const struct meaning *wildcard_meaning(const char *name) {
    for (int i = 0; i < wildcard_count; i++)
        if (!fnmatch(wildcards[i].name, name, 0)) return &wildcards[i];
    return NULL;
}

void refuse(struct instruction *in, const char *why) { in->refusal = in->refusal ?: why; }

void emit(struct instruction *in, struct step step) {
    step.address = in->address;
    in->draft->steps[in->draft->step_count++] = step;
}

static void lower_instruction(struct instruction *in) {
    const struct meaning *meaning =
        meaning_of(in->name) ?: memory_meaning(in) ?: wildcard_meaning(in->name);
    if (!meaning) return refuse(in, "an unknown instruction");
    if (in->draft->indexing && starts_with(in->name, "v_")) lower_indexed(in);
    else meaning->lower(in, meaning);
    for (int i = 0; i < in->modifier_count; i++)
        if (!in->modifiers[i].used) refuse(in, "an unknown modifier");
}

/* Makes v_NAME of v_dual_NAME. */
static void drop_dual(struct instruction *half) {
    if (!starts_with(half->name, "v_dual_")) return refuse(half, "an unknown dual instruction");
    half->name += strlen("_dual");
    half->name[0] = 'v';
}

/* Both halves of a dual instruction read before either writes. */
static void lower_dual(struct instruction *first, struct instruction *second) {
    drop_dual(first);
    drop_dual(second);
    for (int i = 1; i < second->operand_count; i++) {
        struct operand *read = &second->operands[i];
        if (read->kind != VECTOR_REGISTER || read->number != first->operands[0].number) continue;
        place copy = temporary(first, 1);
        emit(first, (struct step){step_of("v_mov_b32"), .d = copy, .a = place_of(read->number)});
        read->number = row_number(copy);
    }
    lower_instruction(first);
    lower_instruction(second);
    refuse(first, second->refusal);
}

/* Appends an instruction's steps to a draft. Returns why it cannot, or NULL. */
const char *translate(struct draft *draft, const char *text, u64 address, u64 size) {
    struct instruction in = {.draft = draft, .address = address, .size = size}, second = in;
    const char *divider = strstr(text, " :: ");
    int steps_before = draft->step_count;
    draft->temporaries = 0;
    parse(&in, divider ? strndupa(text, divider - text) : text);
    if (divider) {
        parse(&second, divider + strlen(" :: "));
        lower_dual(&in, &second);
    } else {
        lower_instruction(&in);
    }
    if (in.refusal) draft->step_count = steps_before;
    return in.refusal;
}

/* Tells whether a line would be accepted, without running it. */
EXPORTED const char *refusal_of(const char *target, const char *text) {
    static struct draft draft;
    draft.target = target_named(target);
    draft.step_count = 0;
    draft.indexing = NOT_INDEXED;
    return translate(&draft, text, 0, 4);
}
