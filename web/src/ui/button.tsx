import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { useAction } from "./action";
import { Icon, type IconName } from "./icon";
import { Problem } from "./notices";

interface Props {
  /** Without one, the button submits its form. */
  onClick?: () => void;
  look?: "primary" | "danger" | "quiet";
  icon?: IconName;
  /** For a button whose words alone don't say what it acts on. */
  label?: string;
  isBusy?: boolean;
  isExpanded?: boolean;
  children?: ComponentChildren;
}

export function Button({ onClick, look, icon, label, isBusy, isExpanded, children }: Props) {
  return (
    <button
      type={onClick ? "button" : "submit"}
      class={`button ${look ?? ""} ${children ? "" : "bare"}`}
      aria-label={label}
      title={children ? undefined : label}
      // A disabled button would drop the keyboard's focus.
      aria-disabled={isBusy}
      aria-expanded={isExpanded}
      // The second half of a double click may land on a button that has only just moved there.
      onClick={(event) => !isBusy && event.detail < 2 && onClick?.()}
    >
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

interface RemovalProps {
  verb: string;
  subject: string;
  consequence: string;
  remove: () => Promise<unknown>;
}

/** Asks twice, since none of these can be undone. */
export function Removal({ verb, subject, consequence, remove }: RemovalProps) {
  const [isAsking, setAsking] = useState(false);
  const action = useAction();
  return (
    <>
      <Button look="quiet" label={`${verb} ${subject}`} isExpanded={isAsking} onClick={() => setAsking(!isAsking)}>
        {verb}
      </Button>
      {isAsking && (
        <div class="removal">
          <p>{consequence}</p>
          <Button look="danger" isBusy={action.isBusy} onClick={() => action.run(remove)}>
            Yes, {verb.toLowerCase()} it
          </Button>
          <Problem error={action.error} />
        </div>
      )}
    </>
  );
}
