function deepFreeze<Value>(value: Value): Value {
  if (typeof value !== "object" || value === null || Object.isFrozen(value)) return value;
  for (const inner of Object.values(value)) deepFreeze(inner);
  return Object.freeze(value);
}

/** A listener's own error is rethrown on its own, as an event target does, so that the others still hear. */
export function callListener<Value>(listener: (value: Value) => unknown, value: Value): void {
  try {
    listener(value);
  } catch (error) {
    queueMicrotask(() => {
      throw error;
    });
  }
}

/** State that is never changed, only replaced, so `===` tells whether anything is new. */
export class Observable<State extends object> {
  #state: Readonly<State>;
  readonly #observers = new Set<(state: Readonly<State>) => unknown>();

  protected constructor(state: State) {
    this.#state = deepFreeze(state);
  }

  get state(): Readonly<State> {
    return this.#state;
  }

  /** Calls the observer now, and after every change. Returns how to stop. */
  observe(observer: (state: Readonly<State>) => unknown): () => void {
    this.#observers.add(observer);
    callListener(observer, this.#state);
    return () => void this.#observers.delete(observer);
  }

  protected update(changes: Partial<State>): void {
    this.#state = deepFreeze({ ...this.#state, ...structuredClone(changes) });
    for (const observer of this.#observers) callListener(observer, this.#state);
  }
}
