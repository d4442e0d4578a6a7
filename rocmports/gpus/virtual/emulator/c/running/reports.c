/* Says what went wrong, at which instruction, and in which kernel and workgroup. */
#include <stdarg.h>

#include "../emulator.h"

enum { LONGEST_NAME = 200 };

/* Cuts the list of parameters off the end of a C++ function's name. */
static void drop_parameters(char *name) {
    char *at = strrchr(name, ')');
    for (int depth = 0; at && at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth) continue;
        *at = 0;
        return;
    }
}

/* The kernel's name as its source has it. */
static void plain_name(const struct launch *launch, char *text, size_t room) {
    char *(*demangle)(const char *symbol, char *buffer, size_t *size, int *status) =
        launch->driver->loaded_function("__cxa_demangle");
    char *symbol = strndup(launch->kernel_name, launch->kernel_name_length);
    int status;
    char *name =
        demangle && !strncmp(symbol, "_Z", 2) ? demangle(symbol, NULL, NULL, &status) : NULL;
    if (name) drop_parameters(name);
    const char *shown = name ?: symbol;
    snprintf(text, room, "%s", shown + (strncmp(shown, "void ", 5) ? 0 : 5));
    free(name);
    free(symbol);
}

/* Gives the instruction's text, and its source line if the code has those. */
void describe_instruction(const struct job *job, u64 address, char *text, size_t room) {
    char instruction[256], line[512];
    source_line(job, address, line, sizeof line);
    if (!disassemble(job, address, instruction, sizeof instruction))
        snprintf(text, room, "byte %ld", address - job->entry);
    else if (*line) snprintf(text, room, "`%s` (%s)", instruction, line);
    else snprintf(text, room, "`%s`", instruction);
}

static void report_at(enum trouble kind, const struct wave *w, u64 address, const char *what) {
    const struct job *job = w->group->job;
    const u32 *id = w->group->id;
    char instruction[LONGEST_PLACE], kernel[LONGEST_NAME], message[3000];
    describe_instruction(job, address, instruction, sizeof instruction);
    plain_name(&job->launch, kernel, sizeof kernel);
    snprintf(message, sizeof message, "%s at %s in kernel %s, workgroup %u,%u,%u", what,
             instruction, kernel, id[0], id[1], id[2]);
    job->launch.driver->report(kind, message);
}

static bool is_first(bool *happened) {
    return !__atomic_exchange_n(happened, true, __ATOMIC_SEQ_CST);
}

/* Gives up a launch for a reason that lies in no instruction. */
void refuse_launch(struct job *job, const char *what) {
    char kernel[LONGEST_NAME], message[2 * LONGEST_NAME];
    if (!is_first(&job->given_up)) return;
    plain_name(&job->launch, kernel, sizeof kernel);
    snprintf(message, sizeof message, "%s in kernel %s", what, kernel);
    job->launch.driver->report(UNSUPPORTED, message);
}

void give_up(const struct wave *w, u64 address, const char *what) {
    if (is_first(&w->group->job->given_up)) report_at(UNSUPPORTED, w, address, what);
    _longjmp(w->group->escape, 1);
}

/* In a launch that has been given up, a fault may come of the work that was left undone. */
void fault(const struct wave *w, u64 address, const char *format, ...) {
    char what[256];
    va_list values;
    va_start(values, format);
    vsnprintf(what, sizeof what, format, values);
    va_end(values);
    if (is_first(&w->group->job->given_up)) report_at(FAULT, w, address, what);
    _longjmp(w->group->escape, 1);
}

/* Only a launch's first finding is reported, since one mistake is usually made by every lane. */
void finding(const struct wave *w, u64 address, const char *format, ...) {
    char what[LONGEST_PLACE + 256];
    va_list values;
    if (!is_first(&w->group->job->has_finding)) return;
    va_start(values, format);
    vsnprintf(what, sizeof what, format, values);
    va_end(values);
    report_at(FINDING, w, address, what);
}
