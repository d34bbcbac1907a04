import { Cell, useCell } from "../state/cell";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const tick = new Cell(0);
setInterval(() => tick.set(tick.value + 1), MINUTE / 3);

// Making a formatter is slow enough to hold up the first screen, so each waits for its first use.
function formatter(options: Intl.DateTimeFormatOptions): (time: number) => string {
  let made: Intl.DateTimeFormat | undefined;
  return (time) => {
    made ??= new Intl.DateTimeFormat(undefined, options);
    return made.format(time);
  };
}

const asDate = formatter({ dateStyle: "medium" });
const asMoment = formatter({ dateStyle: "medium", timeStyle: "short" });
const asClock = formatter({ timeStyle: "short" });

function ago(time: number): string {
  const age = Date.now() - time;
  if (age < MINUTE) return "just now";
  if (age < HOUR) return `${Math.floor(age / MINUTE)} min ago`;
  if (age < DAY) return `${Math.floor(age / HOUR)} h ago`;
  return age < 30 * DAY ? `${Math.floor(age / DAY)} d ago` : asDate(time);
}

function onTheClock(time: number): string {
  return new Date(time).toDateString() === new Date().toDateString() ? asClock(time) : asMoment(time);
}

export function Time({ at, as = "age" }: { at: string | number; as?: "age" | "clock" }) {
  useCell(tick);
  const date = new Date(at);
  if (Number.isNaN(date.getTime())) return null;
  return <time dateTime={date.toISOString()}>{(as === "age" ? ago : onTheClock)(date.getTime())}</time>;
}
