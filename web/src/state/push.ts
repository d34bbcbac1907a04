// This browser's subscription to Web Push.

import { post } from "../api/client";
import { fromBase64url } from "../signing/encoding";

declare const trustedTypes:
  | { createPolicy(name: string, rules: { createScriptURL(): string }): { createScriptURL(url: string): string } }
  | undefined;

const WORKER = "/sw.js";
const policy =
  typeof trustedTypes === "undefined" ? undefined : trustedTypes.createPolicy("sw", { createScriptURL: () => WORKER });

export const canPush = "serviceWorker" in navigator && "PushManager" in window;

export async function startPush(boardKey: string): Promise<void> {
  if ((await Notification.requestPermission()) !== "granted")
    throw new Error("This browser blocks the board's notifications. Allow them in its site settings, then try again.");
  await navigator.serviceWorker.register(policy?.createScriptURL(WORKER) ?? WORKER);
  const { pushManager } = await navigator.serviceWorker.ready;
  // An earlier subscription may be bound to another key, or to another account.
  await stopPush();
  const subscription = await pushManager
    .subscribe({ userVisibleOnly: true, applicationServerKey: fromBase64url(boardKey) })
    .catch((error: Error) => {
      throw new Error(`This browser's push service refused (${error.message}). Try again, or add a webhook.`);
    });
  const { endpoint, keys } = subscription.toJSON();
  await post("/notifications", { kind: "push", url: endpoint, p256dh: keys?.p256dh, auth: keys?.auth });
}

export async function stopPush(): Promise<void> {
  if (!canPush) return;
  const registration = await navigator.serviceWorker.getRegistration();
  await (await registration?.pushManager.getSubscription())?.unsubscribe();
}
