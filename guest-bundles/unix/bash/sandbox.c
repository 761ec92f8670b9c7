/* Our additions to bash. The build puts them into `shell.c`.
 *
 * A session's shell is text: the directory, and then an entry for each function and for each variable
 * that differs from the policy's, each ended by NUL. An entry is `NAME=value`, or `NAME` for one that was
 * unset. The microVM's agent writes the same, without the functions. */
#include <wardian.h>

extern int extended_glob;

static const char FUNCTION_MARK[] = "()=", EXPORTED_FUNCTION_MARK[] = "()x=";
/* Bash sets these itself. */
static char *NOT_KEPT[] = {"PWD", "SHLVL", "_", "SHELLOPTS", "BASHOPTS", NULL};

static pid_t session_pid;
static char **given_variables;

static int is_among(const char *word, char **words) {
    while (*words && strcmp(*words, word)) words++;
    return *words != NULL;
}

void explain_missing(char *name) {
    static char *INSTALLERS[] = {"pip", "pip3", "uv", "conda", "npm", "apt", "apt-get", "apk", "sudo", NULL};
    static char *CLIENTS[] = {"curl", "wget", "ssh", "scp", "ping", "nc", NULL};
    const char *advice = "use python3, or one of the programs that `ls /usr/bin` lists";
    if (is_among(name, INSTALLERS)) advice = "nothing can be installed here; use the modules that python3 has already";
    if (is_among(name, CLIENTS)) advice = "there is no network here; work with the files at hand, or ask for the data";
    internal_error("%s: command not found (%s)", name, advice);
}

/* What the handlers that only a child's parent has would do. */
static void end_child(int code) {
    if (code == FORCE_EOF && command_execution_string) last_command_exit_value = EX_NOTFOUND;
    if (code == DISCARD && !last_command_exit_value) last_command_exit_value = EXECUTION_FAILURE;
    sh_exit(last_command_exit_value);
}

static void define_function(char *name, const char *body, int is_exported) {
    char *definition;
    if (asprintf(&definition, "function %s %s", name, body) < 0) return;
    int earlier = extended_glob;
    extended_glob = 1;
    parse_and_execute(definition, "bash", SEVAL_NONINT | SEVAL_NOHIST);
    extended_glob = earlier;
    if (is_exported && find_function(name)) set_auto_export(find_function(name));
}

static void take_on(const char *entry) {
    char *name = savestring(entry), *mark = name + strcspn(name, "(=");
    if (!strncmp(mark, FUNCTION_MARK, sizeof FUNCTION_MARK - 1)) {
        *mark = '\0';
        define_function(name, mark + sizeof FUNCTION_MARK - 1, 0);
    } else if (!strncmp(mark, EXPORTED_FUNCTION_MARK, sizeof EXPORTED_FUNCTION_MARK - 1)) {
        *mark = '\0';
        define_function(name, mark + sizeof EXPORTED_FUNCTION_MARK - 1, 1);
    } else if (*mark == '=') {
        *mark = '\0';
        SHELL_VAR *variable = legal_identifier(name) ? bind_variable(name, mark + 1, 0) : NULL;
        if (variable) set_auto_export(variable);
    } else {
        unbind_variable(name);
    }
    stupidly_hack_special_variables(name);
    free(name);
}

static void enter_directory(const char *directory) {
    if (chdir(directory) < 0) {
        fprintf(stderr, "wardian: cannot enter %s again, so this command starts in /work\n",
                printable_filename((char *)directory, 1));
        return;
    }
    set_working_directory((char *)directory);
    bind_variable("PWD", (char *)directory, 0);
}

void enter_sandbox(void) {
    on_lost_jump = end_child;
    size_t length;
    const char *kept = session_shell(&length);
    if (!kept) return;
    session_pid = getpid();
    given_variables = strvec_copy(shell_environment);
    /* The host does not read it, so it may be anything. */
    if (!length || kept[length - 1]) return;
    enter_directory(kept);
    for (const char *entry = kept; (entry += strlen(entry) + 1) < kept + length;) take_on(entry);
}

static void write_variables(FILE *out) {
    SHELL_VAR **variables = all_exported_variables();
    for (SHELL_VAR **next = variables; next && *next; next++) {
        char *entry;
        if (is_among((*next)->name, NOT_KEPT) || array_p(*next) || assoc_p(*next) || !value_cell(*next)) continue;
        if (asprintf(&entry, "%s=%s", (*next)->name, value_cell(*next)) < 0) continue;
        if (!is_among(entry, given_variables)) fwrite(entry, 1, strlen(entry) + 1, out);
        free(entry);
    }
    free(variables);
    for (char **given = given_variables; *given; given++) {
        char *name = strndup(*given, strcspn(*given, "="));
        SHELL_VAR *variable = find_variable(name);
        if (legal_identifier(name) && !(variable && exported_p(variable))) fwrite(name, 1, strlen(name) + 1, out);
        free(name);
    }
}

static void write_functions(FILE *out) {
    SHELL_VAR **functions = all_shell_functions();
    for (SHELL_VAR **next = functions; next && *next; next++) {
        char *body = named_function_string(NULL, function_cell(*next), FUNC_MULTILINE);
        fprintf(out, "%s%s%s%c", (*next)->name, exported_p(*next) ? EXPORTED_FUNCTION_MARK : FUNCTION_MARK, body, '\0');
    }
    free(functions);
}

/* Before the session's shell ends, or becomes another program. */
void keep_shell(void) {
    if (getpid() != session_pid) return;
    char *text, *directory = get_working_directory("wardian");
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out) return;
    fprintf(out, "%s%c", directory ?: "/work", '\0');
    write_variables(out);
    write_functions(out);
    if (!fclose(out)) keep_session_shell(text, length);
    free(text);
    free(directory);
}

