/** Messages for the host's log. The host masks the secrets that it knows of. */

type Level = "debug" | "info" | "warn" | "error";

/** The component points this at the host. */
export const sink = { write: (level: Level, message: string): void => console[level](message) };

const at = (level: Level) => (message: string) => sink.write(level, String(message));

export const log = { debug: at("debug"), info: at("info"), warn: at("warn"), error: at("error") };
