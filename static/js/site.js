// Small conveniences. Every page works without them.

// <form data-confirm="Question?"> asks before it is sent. With data-confirm-if="selector", it asks
// only if the form matches the selector at that time.
document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.confirm ?? event.target.dataset.confirm;
  const isRequired = question && event.target.matches(event.target.dataset.confirmIf ?? "form");
  if (isRequired && !window.confirm(question)) event.preventDefault();
});

// <input data-select> selects its text, ready to be copied.
document.addEventListener("focusin", (event) => {
  if (event.target.matches("[data-select]")) event.target.select();
});

// <details class="menu"> closes on Escape and on a click outside it.
document.addEventListener("click", (event) => {
  for (const menu of document.querySelectorAll("details.menu[open]")) menu.open = menu.contains(event.target);
});
document.addEventListener("keydown", (event) => {
  const menu = event.key === "Escape" && document.querySelector("details.menu[open]");
  if (!menu) return;
  menu.open = false;
  menu.querySelector("summary").focus();
});

// "/" focuses the search box. The arrow keys move through its suggestions, and Escape closes them.
document.addEventListener("keydown", (event) => {
  const form = document.querySelector(".site-search");
  if (!form || event.ctrlKey || event.metaKey || event.isComposing) return;
  const input = form.elements.find;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (event.key === "/" && !event.target.closest("input, textarea, select, dialog")) {
    input.focus();
    input.select();
  } else if (step && form.contains(event.target)) {
    const targets = [input, ...form.querySelectorAll("a")];
    targets.at((targets.indexOf(event.target) + step) % targets.length).focus();
  } else if (event.key === "Escape" && form.contains(event.target)) {
    input.focus();
    document.getElementById("site-suggestions").replaceChildren();
  } else {
    return;
  }
  event.preventDefault();
});

// A selection offers only the indexing methods of its source, and none if there is no choice. A
// method that is checked when the page loads stays visible, because it is part of the selection.
for (const fieldset of document.querySelectorAll("[data-source-methods]")) {
  const source = document.getElementById(fieldset.dataset.sourceField);
  const methodsBySource = JSON.parse(fieldset.dataset.sourceMethods);
  const updateCheckboxes = (event) => {
    const methods = methodsBySource[source.value] ?? [];
    for (const checkbox of fieldset.elements) {
      const isAvailable = methods.includes(checkbox.value);
      if (event && !isAvailable) checkbox.checked = false;
      checkbox.parentElement.hidden = !isAvailable && !checkbox.checked;
    }
    fieldset.hidden = methods.length < 2 && !fieldset.querySelector(":checked");
  };
  source.addEventListener("change", updateCheckboxes);
  updateCheckboxes();
}
