// A durable queue of changes, posted to `form.action` one at a time, oldest first.
//
//   const outbox = new Outbox({ storageKey, form, onState, onSaved, onRejected });
//   outbox.add(change)    queues a change: an object, or [name, value] pairs
//   outbox.waiting        the changes that the server has not acknowledged, oldest first
//   outbox.keep(changes)  discards every waiting change that is not in `changes`
//   outbox.send()         starts sending; call it once on load, for changes from an earlier visit
//   outbox.sending        whether this tab has a request in progress
//   outbox.failure        "offline", "failing", "disk-full" or "signed-out" after a failed request
//
//   onState(state, detail)             "saving", "saved", or a value of `failure`; `detail` is the
//                                      server's message for "disk-full", which is status 507
//   onSaved(change, reply)             the server replied 200 with JSON
//   onRejected(change, error, reply)   it replied 409 with {"error": text}; there is no retry
//
// Any other outcome is retried, and the change stays in localStorage until then. So is a rejection
// that arrives while the page unloads, where nobody would read it. Tabs with the same `storageKey`
// share one queue. Each gets every callback, also for changes that it did not add.
//
// A change can arrive twice, and after a newer one from another device, so the server must be
// idempotent and must order changes itself. Each request has `age_ms`, the time since `add` on the
// device's clock. surveys/rating/answer_time.py converts that to the server's clock.

const RETRY_MS = 3000;
const TIMEOUT_MS = 15000;

export class Outbox {
  #entries = new Map(); // {change, addedAt, sequence, isStored}, by localStorage key
  #isUnloading = false;

  constructor({ storageKey, form, onState, onSaved, onRejected }) {
    Object.assign(this, { storageKey, form, onState, onSaved, onRejected, sending: false });
    // Release 0.1.0 stored one array, with no times.
    for (const change of JSON.parse(localStorage.getItem(storageKey) ?? "[]")) this.#store(change, 0);
    localStorage.removeItem(storageKey);
    this.channel = new BroadcastChannel(storageKey);
    this.channel.onmessage = ({ data }) => this.#acknowledge(data);
    addEventListener("online", () => this.send());
    addEventListener("storage", (event) => event.newValue && this.send());
    addEventListener("pagehide", () => this.#markUnloading());
    addEventListener("beforeunload", (event) => {
      this.#markUnloading();
      if (this.#listEntries().some(([, entry]) => !entry.isStored)) event.preventDefault();
    });
  }

  get waiting() {
    return this.#listEntries().map(([, entry]) => entry.change);
  }

  add(change) {
    this.#store(change, Date.now());
    this.send();
  }

  keep(changes) {
    for (const [key, entry] of this.#listEntries()) if (!changes.includes(entry.change)) this.#remove(key);
  }

  async send() {
    if (this.sending || !this.waiting.length) return;
    clearTimeout(this.retry);
    if (!this.failure) this.onState("saving");
    this.sending = true;
    // Web Locks exist only on HTTPS and localhost. Elsewhere two tabs may both send a change.
    const postOldest = () => this.#postOldest();
    const result = await (navigator.locks?.request(this.storageKey, postOldest) ?? postOldest());
    this.sending = false;
    this.failure = result.failure;
    if (this.failure) {
      this.onState(this.failure, result.detail);
      this.retry = setTimeout(() => this.send(), RETRY_MS);
    } else {
      this.#acknowledge(result);
    }
  }

  // No event reports that unloading was cancelled, so the flag expires before the next retry.
  #markUnloading() {
    this.#isUnloading = true;
    setTimeout(() => (this.#isUnloading = false), RETRY_MS);
  }

  // Each change has its own key, so that two tabs never overwrite each other's.
  #store(change, addedAt) {
    const sequence = (this.#listEntries().at(-1)?.[1].sequence ?? 0) + 1;
    const key = `${this.storageKey}#${crypto.getRandomValues(new Uint32Array(2)).join("-")}`;
    const entry = { change, addedAt, sequence, isStored: true };
    try {
      localStorage.setItem(key, JSON.stringify(entry));
    } catch {
      entry.isStored = false; // the quota is used up, so only this tab has the change
    }
    this.#entries.set(key, entry);
  }

  #remove(key) {
    localStorage.removeItem(key);
    this.#entries.delete(key);
  }

  #listEntries() {
    const keys = new Set(Object.keys(localStorage).filter((key) => key.startsWith(`${this.storageKey}#`)));
    for (const [key, entry] of this.#entries) if (entry.isStored && !keys.has(key)) this.#entries.delete(key);
    for (const key of keys) if (!this.#entries.has(key)) this.#entries.set(key, JSON.parse(localStorage[key]));
    return [...this.#entries].sort(([, first], [, second]) => first.sequence - second.sequence);
  }

  // `reply` is undefined if another tab emptied the queue while this one waited for the lock.
  #acknowledge({ key, change, reply }) {
    if (key) this.#remove(key);
    this.failure = undefined;
    this.onState(this.waiting.length ? "saving" : "saved");
    if (reply?.error) this.onRejected(change, reply.error, reply);
    else if (reply) this.onSaved(change, reply);
    this.send();
  }

  async #postOldest() {
    const [key, entry] = this.#listEntries()[0] ?? [];
    if (!entry) return {};
    const result = { key, change: entry.change, ...(await this.#post(entry)) };
    if (result.reply) {
      this.#remove(key);
      this.channel.postMessage(result);
    }
    return result;
  }

  async #post({ change, addedAt }) {
    const body = new URLSearchParams(change);
    body.set("age_ms", Date.now() - addedAt);
    body.set("csrfmiddlewaretoken", this.form.elements.csrfmiddlewaretoken.value);
    try {
      const response = await fetch(this.form.action, {
        method: "POST",
        body,
        headers: { Accept: "application/json" },
        redirect: "manual",
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
      if (response.type === "opaqueredirect" || [401, 403].includes(response.status)) {
        return { failure: "signed-out" };
      }
      if (response.status === 507) {
        const { detail } = await response.json().catch(() => ({})); // a proxy's 507 is not JSON
        if (detail) return { failure: "disk-full", detail };
      }
      if (!response.ok && response.status !== 409) return { failure: "failing" };
      const reply = await response.json();
      return reply.error && this.#isUnloading ? { failure: "failing" } : { reply };
    } catch {
      return { failure: "offline" };
    }
  }
}
