// Runs in every page before its own scripts. `window[Symbol.for("simlayer.settled")]()` resolves when the page is at rest.
(() => {
  const QUIET_MS = 60, TIMERS_MS = 1200, MOST_MS = 3000;
  const schedule = window.setTimeout.bind(window), cancel = window.clearTimeout.bind(window);

  // A short timer is usually a debounce, whose result the agent should see. A chain of them is a clock or a poll.
  const timers = new Set();
  let chain = 0;
  window.setTimeout = function (callback, delay, ...rest) {
    if (typeof callback !== "function") return schedule(callback, delay, ...rest);
    const link = chain + 1;
    const id = schedule(() => {
      timers.delete(id);
      chain = link;
      try {
        callback.apply(window, rest);
      } finally {
        chain = 0;
      }
    }, delay);
    if (!(delay > 1000) && link <= 3) timers.add(id);
    return id;
  };
  window.clearTimeout = function (id) {
    timers.delete(id);
    cancel(id);
  };

  const ending = (animation) =>
    animation.playState === "running" && Number.isFinite(animation.effect?.getComputedTiming().endTime);

  window[Symbol.for("simlayer.settled")] = async () => {
    const start = performance.now();
    let changed;
    const observer = new MutationObserver(() => (changed = true));
    observer.observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
    for (let busy = true; busy; ) {
      changed = false;
      await new Promise((resolve) => schedule(resolve, QUIET_MS));
      const waited = performance.now() - start;
      busy = changed || (timers.size > 0 && waited < TIMERS_MS) || document.getAnimations().some(ending);
      busy &&= waited < MOST_MS;
    }
    observer.disconnect();
  };
})();
