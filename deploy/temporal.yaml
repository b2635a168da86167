# Temporal's dynamic configuration.
matching.enableFairness: # Or a small crawl's tasks wait behind all of a large one's.
  - value: true
history.transferProcessorMaxPollRPS: # The default of 20 slows every step of a crawl.
  - value: 1000
history.timerProcessorMaxTimeShift: # Or every short timer takes a second.
  - value: "100ms"
frontend.WorkerHeartbeatsEnabled: # For `crawl workers`.
  - value: true
frontend.ListWorkersEnabled:
  - value: true
