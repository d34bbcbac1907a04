// The service worker. It shows pushes and caches nothing, so a new board never meets an old page.

declare const self: ServiceWorkerGlobalScope;

interface Push {
  title: string;
  body: string;
  url: string;
  tag: string;
}

async function open(url: string): Promise<void> {
  // Only the fragment is taken, so that a notification leads nowhere but into this board.
  const address = `/${new URL(url, self.location.origin).hash}`;
  const [page] = await self.clients.matchAll({ type: "window" });
  await (page ? (await page.focus()).navigate(address) : self.clients.openWindow(address));
}

self.addEventListener("install", () => self.skipWaiting());
self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));

self.addEventListener("push", (event) => {
  if (!event.data) return;
  const { title, body, url, tag }: Push = event.data.json();
  event.waitUntil(self.registration.showNotification(title, { body, tag, data: url, icon: "/icon-192.png" }));
});

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(open(event.notification.data ?? "/"));
});

export {};
