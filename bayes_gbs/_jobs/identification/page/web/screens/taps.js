// A double tap counts once. Its second half would undo the first, or press whatever the first has put in its place.

/** In milliseconds, from the end of one tap to the start of the next. Systems allow a double tap up to 500. */
const DOUBLE_TAP_TIME = 550;
/** In pixels. A finger comes down less exactly than a mouse. */
const MOUSE_SLOP = 12;
const FINGER_SLOP = 40;

/** @param {EventTarget | null} target */
function controlAt(target) {
  if (target instanceof HTMLDialogElement) return target; // Its backdrop, which closes it.
  return target instanceof Element ? target.closest("button, a, label, summary") : null;
}

/** A screen's keyboard moves the page under a finger that stays where it is, so either measure may be the true one.
 * @param {PointerEvent} first @param {PointerEvent} second */
function areNear(first, second) {
  const onPage = Math.hypot(first.clientX - second.clientX, first.clientY - second.clientY);
  const onScreen = Math.hypot(first.screenX - second.screenX, first.screenY - second.screenY);
  return Math.min(onPage, onScreen) <= (second.pointerType === "mouse" ? MOUSE_SLOP : FINGER_SLOP);
}

/** @param {{press: PointerEvent, control: Element, end: number}} tap @param {PointerEvent} next */
function isRepeatedBy({ press, control, end }, next) {
  if (next.timeStamp - end > DOUBLE_TAP_TIME || !areNear(press, next)) return false;
  const hasMoved = controlAt(document.elementFromPoint(press.clientX, press.clientY)) !== control;
  // While nothing has moved, a tap on a neighbour is meant, and one in a field selects a word.
  return hasMoved || (controlAt(next.target) === control && !control.matches(".field"));
}

export function ignoreSecondTaps() {
  /** @type {PointerEvent | null} */
  let press = null;
  /** @type {Parameters<typeof isRepeatedBy>[0] | null} */
  let tap = null;
  let isSecond = false;

  /** @param {PointerEvent} event */
  function pressed(event) {
    press = event;
    isSecond = tap !== null && isRepeatedBy(tap, event);
  }

  /** @param {MouseEvent} event */
  function clicked(event) {
    if (!press || !event.detail) return; // It came from the keyboard or a screen reader.
    if (isSecond) {
      event.preventDefault();
      event.stopPropagation();
    } else {
      const control = controlAt(event.target);
      tap = control && { press, control, end: event.timeStamp };
    }
    press = null;
  }

  function typed() {
    tap = null;
  }

  addEventListener("pointerdown", pressed, true);
  addEventListener("mousedown", (event) => isSecond && event.preventDefault(), true); // It would move the focus.
  addEventListener("click", clicked, true);
  addEventListener("keydown", typed, true);
}
