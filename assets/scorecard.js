// Tells the server which cell of the scorecard was pressed. The cells are plain HTML, which is quick to draw.
export default function ({ setTriggerValue }) {
  const report = ({ target }) => {
    const button = target.closest?.(".eh-scorecard button");
    if (button) setTriggerValue("cell", button.value);
  };
  addEventListener("click", report);
  return () => removeEventListener("click", report);
}
