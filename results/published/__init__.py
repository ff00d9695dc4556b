"""Tables 3, 4, 5, A1 and A2 of Aoshima and Matsubara, "Deep Curvilinear Editing", CVPR 2023. None of it is ours."""
