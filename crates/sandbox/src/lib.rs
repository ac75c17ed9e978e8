//! pagu's one door to files, processes and the network.
