"""An agent that also chooses its modulation, from the SNR that its receiver reports, and logs it."""

from overheard import Agent, Arq, Decision, Setting

# The Es/N0 in dB at which each order loses few frames.
NEEDED_DB = {256: 24, 64: 19, 16: 13, 4: 7, 2: -100}


class Adapting(Agent):
    def __init__(self, context):
        super().__init__(context)
        self.snr_db = 0.0

    def act(self, seen):
        order = next(order for order, needed_db in NEEDED_DB.items() if self.snr_db >= needed_db)
        self.log("snr_db", self.snr_db)
        return Decision(access=float(seen.arq is Arq.NONE), setting=Setting(17.0, order, 100))

    def learn(self, outcome):
        if outcome.sent and outcome.arq is Arq.NONE:
            self.snr_db += 0.3 * ((outcome.snr_db or 0.0) - self.snr_db)
