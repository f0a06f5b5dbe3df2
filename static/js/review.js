// The review screen by keyboard. The form works without this script; with it, each answer is one
// key and is saved at once.
import { openHeadingNote } from "./heading-note.js";
import { Outbox } from "./outbox.js";
import { describeRejection } from "./review-pending.js";

const form = document.getElementById("review");
const note = form.elements.note;
const missingTermInput = form.elements.add;
const NOTE_DEBOUNCE_MS = 400;

const undoStack = [];
const answers = new WeakMap(); // by row, as displayed; an edit starts from these
const storedAnswers = new WeakMap(); // by row, as the server last confirmed them
const shownAt = Date.now();
let sequence = 0;
let currentRow = null;
let isUsingKeyboard = false;
let isSubmitting = false;
let noteTimer = null;
let pendingUrl = null; // the URL to open once the outbox is empty
let isSignedOut = false;

const getRows = () => [...form.querySelectorAll(".term")];
const findRow = (field) => getRows().find((row) => row.dataset.field === field);
const getAnswerButtons = (row) => form.querySelector(`.keys[data-side="${row?.dataset.side}"]`);
const needsAnswer = (row) => "required" in row.dataset && !answers.get(row).reason;

function hasUnsavedCriticalMark(row) {
  const { reason, critical } = answers.get(row);
  return "agreedReason" in row.dataset && !reason && critical !== ("criticalToAll" in row.dataset);
}

const describeUnsavedMark = (row) => `Choose an answer for ${row.dataset.name} to save its critical mark.`;

function readAnswer(row) {
  return { reason: row.querySelector("select").value, critical: !!row.querySelector("input")?.checked };
}

function showAnswer(row, answer) {
  answers.set(row, answer);
  row.querySelector("select").value = answer.reason;
  const checkbox = row.querySelector("input");
  if (checkbox) checkbox.checked = answer.critical;
  row.dataset.reason = answer.reason;
  form.classList.toggle("complete", !getRows().some((each) => answers.has(each) && needsAnswer(each)));
}

function initializeRow(row) {
  storedAnswers.set(row, readAnswer(row));
  showAnswer(row, readAnswer(row));
}

function showError(message) {
  form.querySelector(".save-error").textContent = message;
}

function selectRow(row, { focus = true } = {}) {
  if (!row) return;
  currentRow?.removeAttribute("aria-current");
  currentRow = row;
  row.setAttribute("aria-current", "true");
  for (const keys of form.querySelectorAll(".keys")) keys.hidden = keys !== getAnswerButtons(row);
  for (const button of getAnswerButtons(row).querySelectorAll("[data-reason]")) {
    button.classList.toggle("likely", button.dataset.reason === row.dataset.likely);
  }
  for (const mark of form.querySelectorAll("[data-terms]")) {
    mark.classList.toggle("highlighted", mark.dataset.terms.split(" ").includes(row.dataset.index));
  }
  const change = { deleted: "Removed: ", added: "Added: " }[row.dataset.side] ?? "";
  form.querySelector(".current-term").textContent = form.dataset.question ?? change + row.dataset.name;
  if (!focus) return;
  row.focus({ preventScroll: true });
  // On a phone the answer bar names the current term, so a tap does not scroll away from the abstract.
  const isSideBySide = getComputedStyle(form).display === "grid";
  if (isSideBySide || isUsingKeyboard) row.scrollIntoView({ block: "nearest" });
  if (isSideBySide && isUsingKeyboard) form.querySelector(".highlighted")?.scrollIntoView({ block: "nearest" });
}

function moveSelection(offset) {
  const all = getRows();
  selectRow(all[all.indexOf(currentRow) + offset]);
}

// Answers

const getSubmitFields = () => ({ submit: "on", next_position: form.elements.next_position?.value ?? "" });

function queueChange(change) {
  // A practice answer is posted whole. The button named "submit" hides the form's own method.
  if ("practice" in form.dataset) {
    if (!change.submit) return;
    form.append(Object.assign(document.createElement("input"), { type: "hidden", name: "submit", value: "on" }));
    return HTMLFormElement.prototype.submit.call(form);
  }
  const stamp = { shown: form.elements.shown.value, elapsed_ms: Date.now() - shownAt, sequence: ++sequence };
  outbox.add({ ...change, ...stamp });
}

function saveAnswer(row, answer, otherFields = {}) {
  showAnswer(row, answer);
  const { field } = row.dataset;
  queueChange({ [`reason:${field}`]: answer.reason, [`critical:${field}`]: answer.critical ? "on" : "", ...otherFields });
}

function editAnswer(row, changes) {
  const before = answers.get(row);
  if (isSubmitting || "readOnly" in form.dataset) return showAnswer(row, before);
  const answer = { ...before, ...changes };
  if (!row.querySelector("input") || answer.reason === "not_missing") answer.critical = false;
  if (missingTermInput && row.dataset.side === "missed" && answer.critical && !answer.reason) answer.reason = "missing";
  if ("submitted" in form.dataset && "required" in row.dataset && !answer.reason) {
    showAnswer(row, before);
    return showError(`This citation is submitted, so ${row.dataset.name} keeps its answer until you choose another.`);
  }
  showError("");
  // On the settle screen, a critical mark is stored only with a reason.
  if ("agreedReason" in row.dataset && !answer.reason) {
    if ("reason" in changes) answer.critical = "criticalToAll" in row.dataset;
    else if (row.dataset.agreedReason) answer.reason = row.dataset.agreedReason;
    else {
      showAnswer(row, answer);
      form.querySelector("[data-state=saved]").hidden = true;
      if (hasUnsavedCriticalMark(row)) showError(describeUnsavedMark(row));
      return;
    }
  }
  undoStack.push({ row, before });
  saveAnswer(row, answer);
}

function chooseReason(reason, critical) {
  const row = currentRow;
  // With no earlier change that could be rejected, one request both answers and submits.
  if ("oneKey" in form.dataset && !(isSubmitting || "readOnly" in form.dataset || noteTimer || outbox.waiting.length)) {
    showError("");
    isSubmitting = true;
    return saveAnswer(row, { reason, critical: false }, getSubmitFields());
  }
  editAnswer(row, critical ? { reason, critical } : { reason });
  if ("oneKey" in form.dataset) return submitCitation();
  const all = getRows();
  const later = all.slice(all.indexOf(row) + 1);
  const next = [...later, ...all].find(needsAnswer) ?? later[0];
  selectRow(next ?? row);
}

function undoAnswer() {
  if (isSubmitting) return;
  const last = undoStack.pop();
  if (!last) return form.querySelector("[rel=prev]")?.click();
  saveAnswer(last.row, last.before);
  selectRow(last.row);
}

function submitCitation() {
  if (isSubmitting) return;
  saveNote();
  const unanswered = getRows().find(needsAnswer);
  if (unanswered) {
    showError(`${unanswered.dataset.name} still needs an answer.`);
    return selectRow(unanswered);
  }
  const unsaved = getRows().find(hasUnsavedCriticalMark);
  if (unsaved) {
    showError(describeUnsavedMark(unsaved));
    return selectRow(unsaved);
  }
  isSubmitting = true;
  queueChange(getSubmitFields());
}

function saveNote() {
  if (!noteTimer) return;
  clearTimeout(noteTimer);
  noteTimer = null;
  outbox.keep(outbox.waiting.filter((each) => !("note" in each && each.shown === form.elements.shown.value)));
  queueChange({ note: note.value });
}

function getOrCreateMissedRow(name) {
  const existing = getRows().find((row) => row.dataset.field.toLowerCase() === `+${name}`.toLowerCase());
  if (existing) return existing;
  const row = form.querySelector("template").content.firstElementChild.cloneNode(true);
  Object.assign(row.dataset, { field: `+${name}`, name });
  row.querySelector(".name").textContent = name;
  const noteButton = row.querySelector("[data-heading-note]");
  noteButton.dataset.headingNote = name;
  noteButton.ariaLabel += name;
  for (const input of row.querySelectorAll("select, input")) {
    input.name += `+${name}`;
    input.ariaLabel += name;
  }
  form.querySelector(".missed ul").append(row);
  initializeRow(row);
  return row;
}

function addMissedTerm(name) {
  missingTermInput.value = "";
  if (!name.trim()) return (currentRow ?? form).focus();
  const row = getOrCreateMissedRow(name.trim());
  editAnswer(row, { reason: "missing" });
  selectRow(row);
}

// Saving

const getFieldName = (change) => Object.keys(change)[0].match(/^reason:(.*)/)?.[1];

const outbox = new Outbox({
  storageKey: form.dataset.storageKey,
  form,
  onState(state, detail = "") {
    form.querySelector("[data-detail]").textContent = detail;
    isSignedOut = state === "signed-out";
    for (const line of form.querySelectorAll("[data-state]")) line.hidden = line.dataset.state !== state;
  },
  onSaved(change, reply) {
    const row = displayChange(change);
    if (row) storedAnswers.set(row, answers.get(row));
    if (change.submit) form.dataset.submitted = "";
    outbox.waiting.forEach(displayChange);
    pendingUrl = reply.next ?? pendingUrl;
    if (!pendingUrl) return;
    saveNote();
    if (!outbox.waiting.length) location.assign(pendingUrl);
  },
  onRejected(change, error, { stored }) {
    const lines = new Set([...form.querySelector(".save-error").textContent.split("\n"), describeRejection(change, error)]);
    showError([...lines].join("\n").trim());
    form.querySelector("[data-state=saved]").hidden = true;
    // Cancel any queued submission, so that the error stays on the screen.
    outbox.keep(outbox.waiting.filter((each) => !each.submit));
    isSubmitting = false;
    pendingUrl = null;
    if ("note" in change && stored !== undefined && !noteTimer) note.value = stored;
    const row = findRow(getFieldName(change));
    if (row && stored) storedAnswers.set(row, { reason: stored[0], critical: stored[1] });
    if (row) showAnswer(row, storedAnswers.get(row));
    const undoIndex = undoStack.findLastIndex((each) => each.row === row);
    if (undoIndex >= 0) undoStack.splice(undoIndex, 1);
    outbox.waiting.forEach(displayChange);
  },
});

// Shows a change from this tab, another tab or an earlier visit. Returns its row, if it has one.
function displayChange(change) {
  const field = getFieldName(change);
  const row = field?.startsWith("+") && missingTermInput && change[`reason:${field}`] ? getOrCreateMissedRow(field.slice(1)) : findRow(field);
  if (row) showAnswer(row, { reason: change[`reason:${field}`], critical: !!change[`critical:${field}`] });
  const lastNote = outbox.waiting.findLast((each) => "note" in each) ?? change;
  if ("note" in change && !noteTimer && note.value !== lastNote.note) note.value = lastNote.note;
  if (change.submit) isSubmitting = true;
  return row;
}

// Keys and clicks

const ACTIONS = {
  arrowdown: () => moveSelection(1),
  j: () => moveSelection(1),
  arrowup: () => moveSelection(-1),
  k: () => moveSelection(-1),
  arrowleft: () => document.querySelector(".browse [data-back]")?.click(),
  arrowright: () => document.querySelector(".browse [data-forward]")?.click(),
  " ": () => getAnswerButtons(currentRow)?.querySelector(".likely, [data-reason=right]")?.click(),
  c: () => currentRow?.querySelector("input") && editAnswer(currentRow, { critical: !answers.get(currentRow).critical }),
  backspace: () => currentRow && editAnswer(currentRow, { reason: "", critical: false }),
  u: undoAnswer,
  i: () => openHeadingNote(currentRow),
  m: () => missingTermInput?.focus(),
  n: () => note?.focus(),
  t: () => note?.focus(), // in a screening, N answers No
  enter: submitCitation,
};

function findAction(event) {
  // Digits are read from event.code, because Shift changes their event.key.
  const key = event.code.match(/^Digit(\d)$/)?.[1] ?? event.key.toLowerCase();
  const buttons = getAnswerButtons(currentRow)?.querySelectorAll("[data-key]") ?? [];
  const button = [...buttons].find((each) => each.dataset.key.toLowerCase() === key);
  if (button) return () => chooseReason(button.dataset.reason, event.shiftKey);
  const isNativeControl = event.target.matches("a, button, input, select, summary");
  return isNativeControl && /^(arrow|enter$| $)/.test(key) ? null : ACTIONS[key];
}

form.addEventListener("keydown", (event) => {
  isUsingKeyboard = true;
  if (event.target === note || event.target === missingTermInput) {
    if (event.key === "Escape") (currentRow ?? form).focus();
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) {
      event.preventDefault();
      if (event.target === missingTermInput) addMissedTerm(missingTermInput.value);
      else (currentRow ?? form).focus();
    }
    return;
  }
  const action = !(event.ctrlKey || event.metaKey || event.altKey) && findAction(event);
  if (!action) return;
  event.preventDefault();
  // A key held down must not answer for terms that nobody has read.
  if (!event.repeat || /^Arrow(Up|Down)$/.test(event.key)) action();
});

form.addEventListener("pointerdown", () => (isUsingKeyboard = false));

form.addEventListener("click", (event) => {
  const button = event.target.closest("button[type=button]");
  if (button?.dataset.reason) chooseReason(button.dataset.reason, event.shiftKey);
  else if (button?.dataset.action) ACTIONS[button.dataset.action]();
});

form.addEventListener("focusin", (event) => selectRow(event.target.closest(".term"), { focus: false }));

form.addEventListener("change", (event) => {
  const row = event.target.closest(".term");
  const name = event.target.matches("select") ? "reason" : "critical";
  if (row) editAnswer(row, { [name]: readAnswer(row)[name] });
  else if (event.target === note) saveNote();
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  if (missingTermInput?.value.trim()) addMissedTerm(missingTermInput.value);
  if (event.submitter?.name === "submit") submitCitation();
});

form.addEventListener("mesh:chosen", (event) => addMissedTerm(event.detail.name));

note?.addEventListener("input", () => {
  clearTimeout(noteTimer);
  noteTimer = setTimeout(saveNote, NOTE_DEBOUNCE_MS);
});

// Tabs that show the same citation share a queue.
addEventListener("storage", () => outbox.waiting.forEach(displayChange));

// A phone can discard a hidden page with no beforeunload event.
document.addEventListener("visibilitychange", saveNote);

// The next page should show every answer, so a link waits until they are saved.
document.addEventListener("click", (event) => {
  const link = event.target.closest(".topbar a, [rel=prev]");
  if (link) saveNote();
  if (!link || isSignedOut || !outbox.waiting.length) return;
  event.preventDefault();
  pendingUrl = link.href;
});

addEventListener("beforeunload", (event) => {
  saveNote();
  if (outbox.waiting.length && !isSignedOut) event.preventDefault();
});

// The back/forward cache can restore this page with isSubmitting still true.
addEventListener("pageshow", (event) => event.persisted && location.reload());

form.classList.add("scripted");
getRows().forEach(initializeRow);
form.classList.toggle("complete", !getRows().some(needsAnswer));
outbox.waiting.forEach(displayChange);
outbox.send();
form.focus({ preventScroll: true });
selectRow(getRows().find(needsAnswer) ?? getRows()[0]);
