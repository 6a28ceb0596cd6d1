/** Whether anybody is at this tab. One that is idle, closed or replaced by another holds no reviews. */

/** @import {Desk} from "./desk.js" */

const TICK_MS = 2000;
const IDLE_MS = 180_000;

/** Keep the desk going while somebody is here. Returns the function that starts it. @param {Desk} desk */
export function attend(desk) {
  let lastSign = Date.now();
  const noticeSign = () => (lastSign = Date.now());
  const resume = () => {
    noticeSign();
    desk.start();
    desk.latest.put("tab", String(Math.random()));
  };

  for (const type of ["keydown", "pointerdown", "pointermove", "wheel"])
    addEventListener(type, noticeSign, { capture: true, passive: true });
  setInterval(() => {
    if (!desk.current) noticeSign(); // Waiting for work is not being away.
    if (Date.now() - lastSign > IDLE_MS) desk.pause();
    desk.tend();
  }, TICK_MS);

  addEventListener("storage", ({ key }) => key === `${desk.latest.prefix}tab` && desk.pause());
  addEventListener("pagehide", () => desk.pause());
  addEventListener("pageshow", ({ persisted }) => persisted && resume());
  addEventListener("online", () => desk.tend());
  addEventListener("focus", () =>
    desk.server.confirmPerson().then(
      () => desk.tend(),
      () => {},
    ),
  );
  addEventListener("beforeunload", (event) => {
    const isStuck = desk.outbox.isStuck && desk.server.trouble !== "signed-out";
    if (isStuck || !desk.outbox.letters.isDurable || !desk.drafts.isDurable) event.preventDefault();
  });
  return resume;
}
