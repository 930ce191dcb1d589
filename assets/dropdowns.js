// Streamlit empties a dropdown on Escape. Here Escape only closes its list, as leaving the box does.
if (!window.keepsChoices) {
  window.keepsChoices = true;
  const closeList = (event) => {
    const box = event.target.closest?.("[data-testid=stSelectbox] input, [data-testid=stMultiSelect] input");
    if (event.key !== "Escape" || !box) return;
    event.stopPropagation();
    event.preventDefault();
    box.blur();
    requestAnimationFrame(() => box.focus({ preventScroll: true }));
  };
  addEventListener("keydown", closeList, true);
}
