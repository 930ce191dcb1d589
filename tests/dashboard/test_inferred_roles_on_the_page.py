"""The Data page follows the names in a table until the visitor says otherwise."""

import numpy as np
import pandas as pd
from test_pages import opened
from test_recent import app_of, press, settled


def test_a_harm_and_a_unit_are_taken_from_the_names_and_can_be_overruled():
    patient = np.arange(600) // 6
    sex = np.array(["female", "male", "Unknown"])[patient % 3]
    frame = pd.DataFrame({"patient_id": patient, "sex": sex, "denied": (patient % 5 < 2).astype(int)})
    space = settled(opened("visits.csv", frame.to_csv(index=False).encode()))
    space.choices |= {"prediction": "denied", "fold.groups": True, "fold.like": True}
    app = app_of(space)
    assert app.radio("adverse").value is True
    assert app.selectbox("reference.sex").options == ["female", "male"]
    press(app, "Run the audit")
    assert (space.audit.settings.adverse, space.audit.settings.unit) == (True, "patient_id")
    assert any("'denied' is taken to harm" in notice for notice in space.audit.notices)

    app = app_of(space)
    app.radio("adverse").set_value(False).run()
    press(app.checkbox("no_unit").check().run(), "Run the audit")
    settings = space.audit.settings
    assert (settings.adverse, settings.favourable, settings.unit) == (False, True, None)
