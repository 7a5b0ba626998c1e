// Light or dark: as the system has it, until the user chooses.

const root = document.documentElement;

export function restoreTheme() {
  if (localStorage.theme) root.dataset.theme = localStorage.theme;
}

export function toggleTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  localStorage.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
  restoreTheme();
}
