// The page is complete without this script, which only filters findings and opens what a link points at.
const filter = document.getElementById("filter");
const findings = [...document.querySelectorAll(".finding")].map((node) => ({
  node,
  text: node.textContent.toLowerCase(),
  cells: node.dataset.cells.split(" "),
}));

function applyFilter() {
  const { text, severity, cell } = Object.fromEntries(new FormData(filter));
  const words = text.toLowerCase().split(/\s+/);
  for (const finding of findings) {
    finding.node.hidden = !(
      words.every((word) => finding.text.includes(word)) &&
      (!severity || finding.node.dataset.severity === severity) &&
      (!cell || finding.cells.includes(cell))
    );
  }
  const shown = findings.filter(({ node }) => !node.hidden).length;
  document.getElementById("shown").textContent = shown === findings.length ? shown : `${shown} of ${findings.length}`;
}

if (filter) {
  filter.hidden = false;
  filter.addEventListener("input", applyFilter);
  filter.addEventListener("submit", (event) => event.preventDefault());
}

const openTarget = () => document.getElementById(location.hash.slice(1))?.setAttribute("open", "");
addEventListener("hashchange", openTarget);
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((node) => (node.open = true)));
openTarget();
