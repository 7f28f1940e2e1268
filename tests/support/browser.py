"""Headless Chromium, through the driver that is installed beside it, so that nothing is downloaded."""

import os
import shutil

from selenium import webdriver

PROGRAM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
OFFLINE = "--disable-quic --no-first-run --disable-background-networking --disable-component-update --disable-sync"


def start(home, **logs):
    options = webdriver.ChromeOptions()
    options.binary_location = PROGRAM
    for flag in ("--headless", "--disable-gpu", "--window-size=1280,900", *OFFLINE.split()):
        options.add_argument(flag)
    if os.geteuid() == 0:  # as root it will not start otherwise
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", logs)
    return webdriver.Chrome(
        options, webdriver.ChromeService(DRIVER, env={"PATH": os.defpath, "HOME": str(home)})
    )
