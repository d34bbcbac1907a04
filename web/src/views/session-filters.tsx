import { useEffect, useRef, useState } from "preact/hooks";
import type { Session } from "../api/types";
import { accountLabel } from "../model/machine";
import { titleOf } from "../model/words";
import { machines, overview } from "../state/board";
import { useCell } from "../state/cell";
import { type Filter, narrow, search } from "../state/search";
import { Button } from "../ui/button";
import { Select } from "../ui/fields";
import { Icon } from "../ui/icon";

function isTyping(target: EventTarget | null): boolean {
  return target instanceof HTMLElement && target.matches("input, textarea, select");
}

function Choices({ filter, found }: { filter: Filter; found: Session[] }) {
  const paired = useCell(machines).data ?? [];
  const sessions = [...(useCell(overview).data?.sessions ?? []), ...found];
  const choice = (label: string, name: keyof Filter, values: (string | undefined)[], nameOf = (one: string) => one) => {
    const distinct = [...new Set([...values, filter[name]])].filter((one): one is string => !!one);
    const options = distinct.map((one): [string, string] => [one, nameOf(one)]);
    options.sort((a, b) => a[1].localeCompare(b[1]));
    return (
      <Select
        label={label}
        value={filter[name]}
        options={[["", "Any"], ...options]}
        onChange={(value) => narrow({ [name]: value })}
      />
    );
  };
  const names = [...paired.map(({ name }) => name), ...sessions.map(({ machine }) => machine)];
  const accounts = [
    ...paired.flatMap((one) => one.accounts.map(({ id }) => id)),
    ...sessions.map((one) => one.account_id),
  ];
  const launchers = sessions.map((one) => one.launched_by);
  const launcherName = (ref: string) => {
    const launcher = sessions.find((one) => one.ref === ref);
    return launcher ? titleOf(launcher) : ref;
  };
  return (
    <div class="choices">
      {choice("Machine", "machine", names)}
      {choice("Account", "account", accounts, (id) => accountLabel(paired, id))}
      {choice("Launched by", "launched_by", launchers, launcherName)}
    </div>
  );
}

export function SessionFilters({ found }: { found: Session[] }) {
  const { filter } = useCell(search);
  const [isOpened, setOpened] = useState(false);
  const isInUse = !!(filter.machine || filter.account || filter.launched_by);
  const isOpen = isOpened || isInUse;
  const input = useRef<HTMLInputElement>(null);
  useEffect(() => {
    const focusOnSlash = (event: KeyboardEvent) => {
      if (event.key !== "/" || isTyping(event.target)) return;
      event.preventDefault();
      input.current?.focus();
    };
    addEventListener("keydown", focusOnSlash);
    return () => removeEventListener("keydown", focusOnSlash);
  }, []);
  const toggle = () => {
    setOpened(!isOpen);
    if (isInUse) narrow({ machine: "", account: "", launched_by: "" });
  };

  return (
    <search class="filters">
      <div class="search-box">
        <Icon name="search" />
        <input
          ref={input}
          type="search"
          placeholder="Search"
          aria-label="Search sessions"
          aria-keyshortcuts="/"
          maxLength={200}
          value={filter.q}
          onInput={(event) => narrow({ q: event.currentTarget.value })}
        />
      </div>
      <Button look="quiet" icon="filter" label="Filters" isExpanded={isOpen} onClick={toggle} />
      {isOpen && <Choices filter={filter} found={found} />}
    </search>
  );
}
