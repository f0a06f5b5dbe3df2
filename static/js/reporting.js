// Fits charts and tables to their containers, also after a resize or an htmx swap.
(() => {
  const SHORT_TEXT_LENGTH = 14;
  const LONG_TEXT_LENGTH = 28;

  // Charts. The server lays each one out for the nearest of a few widths.

  function getImageName(chart) {
    const getDistance = (width) => Math.abs(Math.log(width / chart.clientWidth));
    const [width] = chart.dataset.widths.split(" ").sort((a, b) => getDistance(a) - getDistance(b));
    return `${chart.dataset.chart}:${width}`;
  }

  async function fetchImages(url, names) {
    const query = new URLSearchParams(names.map((name) => ["chart", name]));
    try {
      return await (await fetch(`${url}&${query}`)).json();
    } catch {
      return {};
    }
  }

  // One request serves all the charts of a page, because each request runs the page's view.
  function loadCharts(charts) {
    const outdated = charts.filter((chart) => chart.dataset.image !== getImageName(chart));
    for (const url of new Set(outdated.map((chart) => chart.dataset.url))) {
      const batch = outdated.filter((chart) => chart.dataset.url === url);
      const response = fetchImages(url, batch.map(getImageName));
      for (const chart of batch) showImage(chart, getImageName(chart), response);
    }
  }

  async function showImage(chart, name, response) {
    chart.dataset.image = name;
    chart.ariaBusy = "true";
    const svg = (await response)[name];
    if (chart.dataset.image !== name) return;
    chart.ariaBusy = "false";
    if (svg) chart.innerHTML = svg;
    else if (!chart.querySelector("svg")) chart.textContent = "The chart could not be loaded. Reload the page.";
  }

  // Tables. One that is too wide gets tighter cells, and if that is not enough, labelled rows.

  function labelCells(table) {
    const labels = [];
    for (const cell of [...(table.tHead?.rows ?? [])].at(-1)?.cells ?? []) {
      const label = cell.querySelector(".visually-hidden") ? "" : cell.textContent.trim();
      labels.push(...Array(cell.colSpan).fill(label));
    }
    for (const row of table.querySelectorAll(":scope > :not(thead) > tr")) {
      let index = 0;
      let hasTitle = false;
      for (const cell of row.cells) {
        const length = cell.textContent.trim().replace(/\s+/g, " ").length;
        if (labels[index] && cell.colSpan === 1) cell.dataset.label = labels[index];
        cell.classList.toggle("is-short", length <= SHORT_TEXT_LENGTH);
        cell.classList.toggle("is-long", length > LONG_TEXT_LENGTH && !cell.matches(".num"));
        cell.classList.toggle("is-blank", !length && !cell.children.length);
        cell.classList.toggle("is-row-title", length > 0 && !hasTitle);
        hasTitle ||= length > 0;
        index += cell.colSpan;
      }
    }
  }

  function fitTable(table) {
    const container = table.parentElement;
    const style = getComputedStyle(container);
    const padding = parseFloat(style.paddingLeft) + parseFloat(style.paddingRight);
    const isTooWide = () => table.offsetWidth > container.clientWidth - padding + 1;
    labelCells(table);
    table.classList.remove("is-tight", "is-stacked");
    table.classList.toggle("is-tight", isTooWide());
    if (isTooWide()) table.classList.replace("is-tight", "is-stacked");
  }

  const fittedWidths = new WeakMap();

  function fitAll(shouldRefit) {
    const isVisible = (element) => element.offsetWidth > 0;
    for (const table of [...document.querySelectorAll("table.table")].filter(isVisible)) {
      const width = table.parentElement.clientWidth;
      if (shouldRefit || fittedWidths.get(table) !== width) fitTable(table);
      fittedWidths.set(table, width);
    }
    loadCharts([...document.querySelectorAll(".chart[data-chart]")].filter(isVisible));
  }

  fitAll(true);
  document.fonts.ready.then(() => fitAll(true));
  document.addEventListener("htmx:afterSettle", () => fitAll(true));
  document.addEventListener("toggle", () => fitAll(false), true);
  window.addEventListener("resize", () => fitAll(false));
})();
