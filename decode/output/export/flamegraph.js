// Zoom and search for a flame graph. It reads all it needs from the picture.
(function () {
  "use strict";
  const picture = document.getElementById("picture");
  const area = document.getElementById("frames");
  const layout = area.dataset;
  const frames = Array.from(area.children, (element) => ({
    element,
    name: element.firstElementChild.textContent.split("\n")[0],
    y: Number(element.getAttribute("y")),
    start: Number(element.dataset.start),
    weight: Number(element.dataset.weight),
  }));
  const frameOf = new Map(frames.map((frame) => [frame.element, frame]));
  let focus = frames[0];

  function add(parent, namespace, tag, attributes) {
    const element = document.createElementNS("http://www.w3.org/" + namespace, tag);
    for (const [name, value] of Object.entries(attributes))
      element.setAttribute(name, value);
    return parent.appendChild(element);
  }

  // The controls are made here, so that they do not show where scripts do not run.
  const controls = add(picture, "2000/svg", "foreignObject",
                       { id: "controls", x: "40%", y: 10, width: "59%", height: 30 });
  const bar = add(controls, "1999/xhtml", "div", { id: "bar" });
  const status = add(bar, "1999/xhtml", "span", { id: "status" });
  const reset = add(bar, "1999/xhtml", "button", { id: "reset" });
  const box = add(bar, "1999/xhtml", "input",
                  { id: "search", placeholder: "Search (/)", "aria-label": "Search" });
  reset.textContent = "Reset zoom";

  const contains = (outer, inner) => outer.y <= inner.y && outer.start <= inner.start &&
    inner.start + inner.weight <= outer.start + outer.weight;

  // A regular expression, or plain text if it is none. "operator[]" should find itself too.
  function matcher(text) {
    const plain = (name) => name.toLowerCase().includes(text.toLowerCase());
    try {
      const pattern = new RegExp(text, "i");
      return (name) => pattern.test(name) || plain(name);
    } catch {
      return plain;
    }
  }

  function search() {
    const matches = box.value ? matcher(box.value) : () => false;
    let weight = 0, counted = 0; // callers come first: what lies below a match counts once
    for (const frame of frames.slice(1)) {
      if (!frame.element.classList.toggle("match", matches(frame.name)))
        continue;
      if (contains(focus, frame) && frame.start >= counted) {
        weight += frame.weight;
        counted = frame.start + frame.weight;
      }
    }
    area.classList.toggle("searching", box.value !== "");
    status.textContent = box.value ? `Matched ${(100 * weight / (focus.weight || 1)).toFixed(2)}%`
                                   : focus === frames[0] ? "Click a frame to zoom" : "";
  }

  // An offset is all that tells a file's nameless functions apart, so it is cut last.
  function label(name, percent) {
    const offset = name.match(/(\+0x[0-9a-f]+)?$/)[0];
    const letters = (percent * window.innerWidth / 100 - layout.margin) / layout.character;
    const room = offset ? letters * layout.digit - 1 : letters;
    if (name.length <= room || room < layout.shortest)
      return name.length <= room ? name : "";
    const left = Math.floor(room) - 1;
    const kept = Math.min(offset.length, left);
    return name.slice(0, left - kept) + "\u2026" + name.slice(name.length - kept);
  }

  function zoom(target) {
    let bottom = 0;
    focus = target;
    for (const frame of frames) {
      const spans = contains(frame, focus);
      const width = spans ? 100 : contains(focus, frame) ? 100 * frame.weight / focus.weight : 0;
      const classes = frame.element.classList;
      if (classes.toggle("hidden", width < layout.shown))
        continue;
      frame.element.lastElementChild.textContent = label(frame.name, width);
      classes.toggle("caller", spans && frame !== focus);
      const x = spans ? 0 : 100 * (frame.start - focus.start) / focus.weight;
      frame.element.setAttribute("x", x + "%");
      frame.element.setAttribute("width", width + "%");
      bottom = Math.max(bottom, frame.y + Number(layout.row));
    }
    picture.setAttribute("height", Number(area.getAttribute("y")) + bottom + Number(layout.footer));
    reset.hidden = focus === frames[0];
    search();
  }

  area.addEventListener("click", (event) => {
    const frame = frameOf.get(event.target.closest("svg"));
    if (frame)
      zoom(frame);
  });
  reset.addEventListener("click", () => zoom(frames[0]));
  box.addEventListener("input", search);
  document.addEventListener("keydown", (event) => {
    const find = (event.ctrlKey || event.metaKey) && event.key === "f";
    if (find || (event.key === "/" && event.target !== box)) {
      event.preventDefault();
      box.focus();
    } else if (event.key === "Escape") {
      box.value = "";
      zoom(frames[0]);
    }
  });
  window.addEventListener("resize", () => zoom(focus));
  picture.setAttribute("width", "100%");
  zoom(frames[0]);
})();
